// A leaf function, such as `syscall`, leaves its return address in the link register, and the kernel does not
// reveal that register of a blocked thread. But the leaf's caller has saved its own return address in the
// frame at the stack pointer, and the call before that address names it. A function is taken as the caller
// only if
//
//   - the lowest return address on the stack that cannot be ruled out follows a direct call of it,
//   - it calls the leaf, with no constant argument that differs from the system call's,
//   - its rule at that call keeps its return address in exactly that slot, and
//   - no other frame record could be the caller's, which would make this one a leftover of earlier calls.
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <vector>

#include "observer/unwind/aarch64/arguments.hpp"
#include "observer/unwind/aarch64/calls.hpp"
#include "observer/unwind/aarch64/instruction.hpp"
#include "observer/unwind/frame_cursor.hpp"
#include "observer/unwind/processor.hpp"

namespace threadvitals::unwind {
namespace {

using aarch64::Function;
using source::Registers;

/// How far above the stack pointer the caller's return address is looked for.
constexpr std::uint64_t searched_bytes = 4096;

/// Whether the thread waits as libstdc++ does for a future or for a static variable's guard.
bool is_wait_of_libstdcxx(const Registers& blocked) {
  constexpr std::uint32_t awaited_future = 0x8000'0000, awaited_guard = 0x1'0100;
  const auto argument = [&](int index) {
    return static_cast<std::uint32_t>(blocked.values[Registers::x0 + index]);
  };
  const std::uint64_t call = blocked.values[Registers::x8];
  const std::uint32_t operation = argument(1) & ~FUTEX_CLOCK_REALTIME;
  return (call == SYS_futex || call == SYS_restart_syscall) &&
         (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
         (argument(2) == awaited_future || argument(2) == awaited_guard);
}

/// Whether the leaf is `__syscall_cancel_arch`, which from glibc 2.41 makes every call that can be cancelled.
/// It is written by hand, and only glibc calls it.
bool is_cancellable_call(symbols::LoadedImage& image, std::uint64_t address) {
  // mov x8, x1;  mov x0, x2;  and so on to mov x5, x7;  svc #0
  using Ending = std::array<std::uint32_t, 8>;
  constexpr Ending ending{0xaa0103e8, 0xaa0203e0, 0xaa0303e1, 0xaa0403e2,
                          0xaa0503e3, 0xaa0603e4, 0xaa0703e5, source::system_call_instruction};
  return image.read<Ending>(address - sizeof ending) == ending;
}

class CallerSearch {
 public:
  CallerSearch(const source::StackCopy& copy, ModuleMap& modules, Function leaf, std::uint64_t stack_pointer)
      : copy_(copy), modules_(modules), stack_(copy, nullptr), leaf_(leaf), stack_pointer_(stack_pointer) {}

  std::optional<ProvenCaller> run() {
    for (std::uint64_t slot = stack_pointer_; slot < stack_pointer_ + searched_bytes; slot += 8) {
      const Verdict verdict = judge(slot);
      if (verdict.possible) return verdict.caller && !has_rival(slot) ? verdict.caller : std::nullopt;
    }
    return std::nullopt;
  }

 private:
  /// Whether the word in a slot is the caller's return address.
  struct Verdict {
    bool possible = false;
    /// Set if the code bears it out.
    std::optional<ProvenCaller> caller;
  };

  Verdict judge(std::uint64_t slot) {
    const std::uint64_t address = without_signature(stack_.word_at(slot).value_or(0), modules_.mappings());
    const source::Mapping* mapping = modules_.mapping_at(address);
    if (mapping == nullptr || !mapping->executable) return {};
    Module* module = modules_.module_at(address);
    if (module == nullptr || is_bare_signal_return(module->image, address)) return {.possible = true};
    const auto code = module->image.read<CodeBefore>(address - sizeof(CodeBefore));
    const auto call = code ? call_before(*code, address) : std::nullopt;
    if (!call) return {};
    if (!call->callee) return {.possible = true};

    const aarch64::TailCalls callees = aarch64::tail_calls_from(*call->callee, modules_);
    Verdict verdict{.possible = !callees.complete};
    for (const Function& function : callees.functions) {
      if (!may_keep_return_address(function, slot)) continue;
      verdict.possible = true;
      const auto caller = as_caller(function, slot);
      if (caller && verdict.caller) return {.possible = true};
      if (caller) verdict.caller = caller;
    }
    return verdict;
  }

  bool may_keep_return_address(const Function& function, std::uint64_t slot) {
    const auto call = std::ranges::find(function.branches, true, &Branch::is_call);
    return call != function.branches.end() &&
           return_address_slot(function, call->from).value_or(slot) == slot;
  }

  /// Where `function` keeps its return address during the call at `site`, if it has our stack pointer.
  std::optional<std::uint64_t> return_address_slot(const Function& function, std::uint64_t site) {
    const std::uint64_t address = site + aarch64::Instruction::size;
    UnwindRules& rules = function.module->rules;
    const UnwindRule& rule = rules.at(address, true);
    if (rule.state.empty()) return std::nullopt;
    Registers registers;
    registers.set(Registers::pc, address);
    registers.set(Registers::sp, stack_pointer_);
    StackMemory stack(copy_, nullptr);
    FrameCursor cursor(registers, stack);
    if (cursor.step(rule, function.module->image) == FrameCursor::Step::needs_frame_pointer) {
      const auto& depths = rules.depths_at(address, true);
      if (depths.empty()) return std::nullopt;
      cursor.return_address_given(stack_pointer_ + depths.front(), rule, function.module->image);
    }
    return stack.last_address();
  }

  std::optional<ProvenCaller> as_caller(const Function& function, std::uint64_t slot) {
    std::vector<std::uint64_t> sites;
    for (const Branch& branch : function.branches) {
      if (leads_to_leaf(function, branch) && return_address_slot(function, branch.from) == slot)
        sites.push_back(branch.from);
    }
    if (sites.empty()) return std::nullopt;
    ProvenCaller caller{.is_exact = sites.size() == 1};
    caller.registers.set(Registers::pc, sites.front() + aarch64::Instruction::size);
    caller.registers.set(Registers::sp, stack_pointer_);
    return caller;
  }

  bool leads_to_leaf(const Function& caller, const Branch& call) {
    if (!call.is_call || !call.to) return false;
    const std::vector<Function> callees = aarch64::tail_calls_from(*call.to, modules_).functions;
    const auto leaf = std::ranges::find(callees, leaf_.start, &Function::start);
    if (leaf == callees.end()) return false;
    return leaf != callees.begin() ||
           !aarch64::passes_other_arguments(caller, call.from, leaf_, copy_.registers);
  }

  /// The callers in glibc and libstdc++ keep their frame record at the stack pointer, so one further up
  /// cannot be theirs.
  bool caller_has_lowest_record() const {
    return is_wait_of_libstdcxx(copy_.registers) ||
           is_cancellable_call(leaf_.module->image, copy_.registers.program_counter());
  }

  /// A frame record is the caller's frame pointer and then the return address. Leftover records lead into the
  /// true chain of records, so if the one in `slot` is a leftover, a second record joins its chain.
  bool has_rival(std::uint64_t slot) {
    if (slot - 8 == stack_pointer_ && caller_has_lowest_record()) return false;
    std::vector<std::uint64_t> chain{slot - 8};
    for (auto next = stack_.word_at(chain.back()); next && *next > chain.back();
         next = stack_.word_at(*next)) {
      chain.push_back(*next);
    }
    for (std::uint64_t record = slot + 8; record < stack_pointer_ + searched_bytes; record += 8) {
      const bool joins = !std::ranges::binary_search(chain, record) &&
                         std::ranges::binary_search(chain, stack_.word_at(record).value_or(0));
      if (joins && stack_.word_at(record) > record && judge(record + 8).possible) return true;
    }
    return false;
  }

  const source::StackCopy& copy_;
  ModuleMap& modules_;
  StackMemory stack_;
  const Function leaf_;
  /// The caller's.
  const std::uint64_t stack_pointer_;
};

}  // namespace

std::optional<ProvenCaller> proven_caller(const source::StackCopy& copy, ModuleMap& modules) {
  const auto leaf = aarch64::function_at(copy.registers.program_counter(), modules);
  if (!leaf || copy.registers.has(Registers::lr)) return std::nullopt;

  // The leaf may have a frame. Any return address will do to learn its size.
  Registers registers = copy.registers;
  registers.set(Registers::lr, 1);
  StackMemory stack(copy, nullptr);
  FrameCursor cursor(registers, stack);
  const UnwindRule& rule = leaf->module->rules.at(registers.program_counter(), false);
  if (cursor.step(rule, leaf->module->image) != FrameCursor::Step::moved) return std::nullopt;
  return CallerSearch(copy, modules, *leaf, cursor.value_of(Registers::sp).value_or(0)).run();
}

}  // namespace threadvitals::unwind
