// There are three ways to a caller, tried in this order.
//
//   - Follow the code on to a return, and note where that takes its address from.
//   - If that is the link register, which the kernel keeps: find the function that has called this one.
//   - In a function that never returns: find the return address whose call leads here.
//
// The last two take a word on the stack only if the code from its call onwards would have put it just there.
#include "observer/unwind/bare_code.hpp"

#include <deque>
#include <functional>
#include <set>
#include <utility>

#include "observer/unwind/moves.hpp"

namespace threadvitals::unwind {
namespace {

using source::Registers;

/// Where the caller's value of a register is.
struct Kept {
  /// Nothing while it is still in the register.
  std::optional<StackPlace> slot;
  /// A call has overwritten it.
  bool is_lost = false;
  /// Where the path has stored it, and the same two as they were then.
  std::optional<StackPlace> stored;
  std::optional<StackPlace> stored_slot;
  bool stored_is_lost = false;

  void transfer(StackPlace place, bool stores) {
    if (!stores) {
      *this = place == stored ? Kept{stored_slot, stored_is_lost} : Kept{place};
    } else if (!stored) {
      *this = {slot, is_lost, place, slot, is_lost};
    }
  }
};

/// A point on a path through the code. Places are relative to the registers at the path's start.
struct Point {
  std::uint64_t address = 0;
  /// Nothing after `alloca`.
  std::optional<StackPlace> stack = StackPlace();
  Kept return_address, frame_pointer;

  void pass(const Move& move) {
    if (move.stack_from_frame) {
      // The frame pointer must still be the one of the path's start.
      stack = StackPlace{*move.stack_from_frame, true};
      if (frame_pointer.stored || frame_pointer.slot) stack.reset();
    }
    const auto note = [&](Kept& kept, const std::optional<Move::Transfer>& transfer) {
      if (stack && transfer)
        kept.transfer({stack->offset + transfer->offset, stack->from_frame}, transfer->stores);
    };
    note(return_address, move.return_address);
    note(frame_pointer, move.frame_pointer);
    if (!move.stack_change) stack.reset();
    if (stack) stack->offset += move.stack_change.value_or(0);
    if (move.flow == Move::Flow::call && link_register()) return_address.is_lost = true;
    address += move.length;
  }
};

enum class Search { goes_on, ends_path, ends };

/// Shows `visit` each instruction that can be reached from `start`, the nearest first. Calls are passed over.
void follow_code(const Point& start, ModuleMap& modules,
                 const std::function<Search(const Point&, const Move&)>& visit) {
  constexpr std::size_t most_instructions = 4096;
  std::set<std::pair<std::uint64_t, std::int64_t>> seen;
  for (std::deque<Point> pending{start}; !pending.empty() && seen.size() < most_instructions;
       pending.pop_front()) {
    Point point = pending.front();
    if (!seen.emplace(point.address, point.stack ? point.stack->offset : 1).second) continue;
    Module* module = modules.module_at(point.address);
    const auto move = module != nullptr ? move_at(module->image, point.address) : std::nullopt;
    if (!move) continue;
    const Search verdict = visit(point, *move);
    if (verdict == Search::ends) return;
    if (verdict == Search::ends_path || move->flow == Move::Flow::leave) continue;
    point.pass(*move);
    if (move->flow != Move::Flow::jump) pending.push_back(point);
    point.address = move->target;
    if (move->flow == Move::Flow::jump || move->flow == Move::Flow::branch) pending.push_back(point);
  }
}

// A path may run on past a call that never returns, into the next function. It then returns with the link
// register lost, or with the stack out of its alignment.
std::optional<FrameExit> exit_from(const Registers& registers, bool returned_to, ModuleMap& modules) {
  std::optional<FrameExit> found;
  const Point start{.address = registers.program_counter(), .return_address = {.is_lost = returned_to}};
  follow_code(start, modules, [&](Point point, const Move& move) {
    if (move.flow != Move::Flow::leave) return Search::goes_on;
    point.pass(move);
    if (!point.stack || point.return_address.is_lost) return Search::ends_path;
    const StackPlace stack = *point.stack;
    if (!stack.from_frame &&
        (stack.offset < (link_register() ? 0 : 8) || (registers.stack_pointer() + stack.offset) % 16 != 0))
      return Search::ends_path;
    found = {stack, point.return_address.slot, point.frame_pointer.slot};
    return Search::ends;
  });
  return found;
}

/// The point at which the code from `entry` arrives at `address`.
std::optional<Point> arrival(std::uint64_t entry, std::uint64_t address, bool past_calls,
                             ModuleMap& modules) {
  std::optional<Point> found;
  follow_code({entry}, modules, [&](Point point, const Move& move) {
    // What follows a call that never returns may be no instruction.
    if (move.flow == Move::Flow::call && past_calls) point.pass(move);
    if (point.address == address && point.stack) found = point;
    return found                                          ? Search::ends
           : move.flow == Move::Flow::call && !past_calls ? Search::ends_path
                                                          : Search::goes_on;
  });
  return found;
}

class BareStep {
 public:
  BareStep(const Registers& registers, StackMemory& stack, ModuleMap& modules)
      : registers_(registers), stack_(stack), modules_(modules) {}

  std::optional<ProvenCaller> through(const FrameExit& exit, UnwindRule& rule) {
    const auto stack_pointer = address_of(exit.stack);
    const auto link = link_register();
    if (!stack_pointer) return std::nullopt;
    if (!exit.return_address && link && !registers_.has(*link)) return caller_of_leaf(*stack_pointer, rule);
    const auto address =
        exit.return_address ? word_at(*exit.return_address) : registers_.values.at(link.value_or(0));
    if (!address) return std::nullopt;
    return caller_at(*address, *stack_pointer,
                     exit.frame_pointer ? word_at(*exit.frame_pointer) : frame_pointer());
  }

  std::optional<ProvenCaller> from_entry() {
    // A thread's first functions are called through pointers, but have small frames.
    constexpr std::uint64_t largest_first_frame = 64;
    const std::uint64_t lowest = registers_.stack_pointer(), pushed = link_register() ? 0 : 8;
    for (std::uint64_t slot = lowest; slot < lowest + searched_bytes; slot += 8) {
      const std::uint64_t address = code_at(slot);
      Module* module = modules_.module_at(address);
      if (slot < lowest + largest_first_frame && module != nullptr &&
          is_outermost_in_musl(module->image, address))
        return caller_at(address, slot + 8, std::nullopt);
      // The main thread starts with a frame record of zeros.
      if (link_register() && slot == lowest + 8 && stack_.word_at(lowest) == 0 && stack_.word_at(slot) == 0)
        return ProvenCaller();
      const std::uint64_t entry = callee_before(address);
      const auto point =
          entry != 0 ? arrival(entry, registers_.program_counter(), true, modules_) : std::nullopt;
      if (!point || !point->stack) continue;
      const std::uint64_t at_entry = lowest - point->stack->offset;
      const auto& saved = point->frame_pointer.stored;
      if (at_entry + point->return_address.stored.value_or(StackPlace()).offset == slot)
        return caller_at(address, at_entry + pushed,
                         saved ? stack_.word_at(at_entry + saved->offset) : frame_pointer());
    }
    return std::nullopt;
  }

 private:
  static constexpr std::uint64_t searched_bytes = 1024;

  static ProvenCaller caller_at(std::uint64_t address, std::uint64_t stack_pointer,
                                std::optional<std::uint64_t> frame) {
    ProvenCaller caller;
    caller.registers.set(Registers::pc, address);
    caller.registers.set(Registers::sp, stack_pointer);
    if (frame) caller.registers.set(Registers::fp, *frame);
    return caller;
  }

  std::optional<std::uint64_t> frame_pointer() const {
    return registers_.has(Registers::fp) ? std::optional(registers_.frame_pointer()) : std::nullopt;
  }
  std::optional<std::uint64_t> address_of(StackPlace place) const {
    const auto base = place.from_frame ? frame_pointer() : registers_.stack_pointer();
    return base ? std::optional(*base + place.offset) : std::nullopt;
  }
  std::optional<std::uint64_t> word_at(StackPlace place) {
    const auto address = address_of(place);
    return address ? stack_.word_at(*address) : std::nullopt;
  }
  std::uint64_t code_at(std::uint64_t slot) {
    return without_signature(stack_.word_at(slot).value_or(0), modules_.mappings());
  }

  /// 0 unless a call with a known target ends at `address`.
  std::uint64_t callee_before(std::uint64_t address) {
    const source::Mapping* mapping = modules_.mapping_at(address - 1);
    Module* module = mapping != nullptr && mapping->executable ? modules_.module_at(address - 1) : nullptr;
    for (std::uint64_t length = 4; length <= 6 && module != nullptr; ++length) {
      const auto move = move_at(module->image, address - length);
      if (move && move->length == length && move->flow == Move::Flow::call && move->target != 0)
        return move->target;
    }
    return 0;
  }

  /// Where the function at `entry` calls the leaf that the thread is in.
  std::vector<LeafCall> calls_of_leaf(std::uint64_t entry) {
    std::vector<LeafCall> calls;
    follow_code({entry}, modules_, [&](const Point& point, const Move& move) {
      const auto& stored = point.return_address.stored;
      if (move.flow == Move::Flow::call && stored && point.stack &&
          arrival(move.target, registers_.program_counter(), false, modules_)) {
        calls.push_back({point.address + move.length, stored->offset - point.stack->offset});
      }
      // A second saving of the return address is in the next function.
      return stored && move.return_address && move.return_address->stores ? Search::ends_path
                                                                          : Search::goes_on;
    });
    return calls;
  }

  std::optional<ProvenCaller> caller_of_leaf(std::uint64_t stack_pointer, UnwindRule& rule) {
    for (std::uint64_t offset = 0; offset < searched_bytes; offset += 8) {
      const std::uint64_t entry = callee_before(code_at(stack_pointer + offset));
      if (entry == 0) continue;
      if (!rule.calls_from.contains(entry)) rule.calls_from[entry] = calls_of_leaf(entry);
      std::vector<LeafCall> calls = rule.calls_from[entry];
      std::erase_if(calls, [&](const LeafCall& call) {
        return std::cmp_not_equal(call.return_address_offset, offset);
      });
      if (calls.empty()) continue;
      ProvenCaller caller = caller_at(calls.front().returns_to, stack_pointer, std::nullopt);
      caller.is_exact = calls.size() == 1;
      return caller;
    }
    return std::nullopt;
  }

  const Registers& registers_;
  StackMemory& stack_;
  ModuleMap& modules_;
};

}  // namespace

bool has_musl_code(Module& module) {
  const auto header = module.image.read<Elf64_Ehdr>(module.header.start);
  // Go switches stacks in code of its own, which keeps frame pointers.
  return header && module.image.maker() == symbols::LoadedImage::Maker::other &&
         is_musl_entry(module.image, module.image.bias() + header->e_entry);
}

std::optional<ProvenCaller> caller_of_bare_code(const Registers& registers, bool returned_to, Module& module,
                                                StackMemory& stack, ModuleMap& modules) {
  if (returned_to && is_outermost_in_musl(module.image, registers.program_counter())) return ProvenCaller();
  UnwindRule& rule = module.rules.at(registers.program_counter(), returned_to);
  if (!std::exchange(rule.exit_was_sought, true)) rule.exit = exit_from(registers, returned_to, modules);
  BareStep step(registers, stack, modules);
  return rule.exit ? step.through(*rule.exit, rule) : step.from_entry();
}

}  // namespace threadvitals::unwind
