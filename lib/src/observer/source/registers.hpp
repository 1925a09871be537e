// A thread's registers, and the forms in which the kernel hands them over. Each processor's folder has the
// constants and the conversions. A processor without a folder is given x86-64's, and gets no stacks.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <optional>

#include "observer/source/memory.hpp"
#include "observer/source/thread_facts.hpp"

#if defined(__aarch64__)
#include "observer/source/aarch64/processor.hpp"
#else
#include "observer/source/x86_64/processor.hpp"
#endif

namespace threadvitals::source {

/// By their DWARF numbers. Every processor has `pc`, `sp` and `fp` among the names.
struct Registers : RegisterNames {
  std::array<std::uint64_t, count> values{};
  std::uint64_t known = 0;

  bool has(int name) const { return ((known >> name) & 1U) != 0; }
  void set(int name, std::uint64_t value) {
    values[name] = value;
    known |= std::uint64_t{1} << name;
  }
  std::uint64_t stack_pointer() const { return values[sp]; }
  std::uint64_t frame_pointer() const { return values[fp]; }
  std::uint64_t program_counter() const { return values[pc]; }
};

/// Those that the kernel reveals of a blocked thread: not the frame pointer, nor a link register, nor the
/// others that a callee keeps.
Registers registers_of(const SystemCall& call);

/// Safe in a signal handler.
Registers registers_of(const ucontext_t& context);

/// The NT_PRSTATUS register set, as ptrace and core files give it.
using RegisterSet = std::array<std::uint64_t, register_set_words>;
Registers registers_of(const RegisterSet& set);

/// What perf puts into a sample when it is asked for `perf_register_mask`.
using PerfRegisters = std::array<std::uint64_t, Registers::count>;
Registers registers_of(const PerfRegisters& sampled);

/// The system call that a thread was blocked in until a debugger's stop or the kernel's kill woke it, as any
/// signal does. Nothing if it was in its own code, or if its call had already returned.
std::optional<SystemCall> interrupted_call(const RegisterSet& set, const Memory& memory);

/// 0 where it is not part of the set.
std::uint64_t thread_pointer_in(const RegisterSet& set);

}  // namespace threadvitals::source
