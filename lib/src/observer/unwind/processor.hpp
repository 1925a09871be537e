// What unwinding must know of the processor. Each processor's folder defines all of it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "observer/source/stack_copy.hpp"
#include "observer/unwind/frame_depth.hpp"
#include "observer/unwind/module_map.hpp"
#include "observer/unwind/stack_memory.hpp"

namespace threadvitals::unwind {

/// The code just before a return address.
using CodeBefore = std::array<std::byte, 8>;

struct Call {
  /// Nothing unless the call is a direct one.
  std::optional<std::uint64_t> callee;
};

/// The call that would return to `address`, if the code can be read as one.
std::optional<Call> call_before(const CodeBefore& code, std::uint64_t address);

/// Where the direct jumps in `code`, which lies at `address`, lead. Bytes that only look like a jump count
/// too.
std::vector<std::uint64_t> possible_jump_targets(std::span<const std::byte> code, std::uint64_t address);

/// Where the system call instruction starts that ends at `address`, if one does.
std::optional<std::uint64_t> system_call_before(symbols::LoadedImage& image, std::uint64_t address);

/// The addresses, in order, of the one-byte instructions in a function's description (its FDE) that
/// libunwind must not see.
std::vector<std::uint64_t> hidden_instructions(symbols::LoadedImage& image, std::uint64_t description);

/// A return address without the signature that the processor may have put in its unused bits.
std::uint64_t without_signature(std::uint64_t address, std::span<const source::Mapping> mappings);

/// Whether `address` is in a trampoline that signal handlers return to, and that no rule describes well.
bool is_bare_signal_return(symbols::LoadedImage& image, std::uint64_t address);

/// The registers of the code that the signal interrupted, given the stack pointer in such a trampoline.
std::optional<source::Registers> interrupted_registers(std::uint64_t stack_pointer, StackMemory& stack);

/// Whether `address` is in one of the linker's stubs, if the linker does not describe those.
bool is_in_bare_stub(symbols::LoadedImage& image, std::uint64_t address);

/// The caller's registers, given those at a callee's first instruction.
std::optional<source::Registers> caller_at_entry(source::Registers registers, StackMemory& stack);

/// The caller's stack pointer, given its other registers, which come from the frame record at `record`.
std::optional<std::uint64_t> stack_pointer_above(std::uint64_t record, const source::Registers& caller,
                                                 ModuleMap& modules);

struct ProvenCaller {
  source::Registers registers;
  /// False if several calls in the one function fit, and the program counter is just one of them.
  bool is_exact = true;
};

/// For an innermost frame whose rule needs a register that the copy lacks: its caller, if the rest of the
/// stack proves which that is.
std::optional<ProvenCaller> proven_caller(const source::StackCopy& copy, ModuleMap& modules);

}  // namespace threadvitals::unwind
