#include "observer/unwind/unwinder.hpp"

#include <algorithm>

#include "observer/unwind/bare_code.hpp"
#include "observer/unwind/frame_cursor.hpp"
#include "observer/unwind/processor.hpp"

namespace threadvitals::unwind {
namespace {

class StackWalk {
 public:
  StackWalk(const source::StackCopy& copy, ModuleMap& modules, bool asleep, std::size_t most_frames)
      : copy_(copy),
        modules_(modules),
        most_frames_(most_frames),
        memory_(copy, asleep ? &modules.memory() : nullptr),
        cursor_(copy.registers, memory_),
        address_(copy.registers.program_counter()),
        stack_pointer_(copy.registers.stack_pointer()) {}

  Unwound run() {
    result_.frames.reserve(64);
    while (add_frame() && step()) {
      if (memory_.went_beyond_copy() && !result_.frames_from_copy) {
        result_.frames_from_copy = result_.frames.size();
      }
    }
    // Only its unwind information tells a program's own code from the musl that is built into it.
    const auto is_described = [](const model::Frame& frame) { return frame.function_address != 0; };
    if (result_.problem.empty() && std::ranges::none_of(result_.frames, is_described)) {
      for (model::Frame& frame : result_.frames) frame.built_in_libc = false;
    }
    result_.frames.shrink_to_fit();
    return std::move(result_);
  }

 private:
  bool stop(std::string problem) {
    result_.problem = std::move(problem);
    return false;
  }

  bool add_frame() {
    if (result_.frames.size() == most_frames_)
      return stop("cut off at " + std::to_string(most_frames_) + " frames");
    if (returned_to_ && !can_be_returned_to(address_) && !is_missing_code(address_ - 1)) {
      return stop(
          "the next return address follows no call: a coroutine starts here, or the stack is damaged");
    }
    module_ = modules_.module_at(returned_to_ ? address_ - 1 : address_);
    model::Frame& frame = result_.frames.emplace_back();
    // Where only the function is known, the frame points into its first instruction, and so names no line
    // that might be wrong.
    const std::uint64_t start =
        place_is_known_ || module_ == nullptr ? 0 : module_->rules.at(address_, true).start;
    frame.address = start == 0 ? address_ : start + 1;
    place_is_known_ = true;
    frame.stack_pointer = stack_pointer_;
    frame.interrupted = !returned_to_ && result_.frames.size() > 1;
    if (module_ != nullptr) {
      frame.module = modules_.index_of(*module_);
      frame.module_offset = frame.address - module_->image.bias();
    }
    return true;
  }

  std::uint64_t plain(std::uint64_t address) const { return without_signature(address, modules_.mappings()); }

  bool is_code(std::uint64_t address) {
    const source::Mapping* mapping = modules_.mapping_at(address);
    return mapping != nullptr && mapping->executable;
  }

  /// A core file has no code of a library whose file was not found.
  bool is_missing_code(std::uint64_t address) {
    return is_code(address) && !modules_.memory().read_value<std::byte>(address);
  }

  bool can_be_returned_to(std::uint64_t address) {
    if (!is_code(address - 1)) return false;
    Module* module = modules_.module_at(address - 1);
    // Interpreters among generated code push return addresses of their own making.
    if (module == nullptr) return true;
    const UnwindRule& rule = module->rules.at(address, true);
    return rule.follows_call || rule.signal_frame;
  }

  /// False at the end, complete or not.
  bool step() {
    const UnwindRule* rule = module_ != nullptr ? &module_->rules.at(address_, returned_to_) : nullptr;
    if (rule == nullptr && !returned_to_ && !is_code(address_)) return step_from_entry();
    if (rule != nullptr && rule->state.empty()) {
      if (rule->signal_frame) return step_from_signal_return();
      if (!returned_to_ && is_in_bare_stub(module_->image, address_)) return step_from_entry();
      if (has_musl_code(*module_)) return step_by_instructions();
    }
    if (rule == nullptr || rule->state.empty()) {
      // Without the code, nothing would show that the frame pointer skips a frame.
      return is_missing_code(address_) ? stop("the last frame's code cannot be read")
                                       : step_by_frame_pointer();
    }
    result_.frames.back().function_address = rule->start;

    FrameCursor::Step outcome = cursor_.step(*rule, module_->image);
    if (outcome == FrameCursor::Step::needs_frame_pointer && derive_frame_pointer(*rule)) {
      outcome = cursor_.step(*rule, module_->image);
    }
    switch (outcome) {
      case FrameCursor::Step::moved:
        return arrive(rule->signal_frame);
      case FrameCursor::Step::outermost:
        // A signal can interrupt a thread at address 0, which otherwise marks the end.
        return rule->signal_frame && arrive(true);
      case FrameCursor::Step::needs_frame_pointer:
        return stop(
            "the last frame's size is known only at run time (alloca, alignment); --thorough can follow it");
      case FrameCursor::Step::needs_register:
        return step_to_proven_caller();
      case FrameCursor::Step::needs_memory:
        return stop("the rest lies beyond what could be copied");
      case FrameCursor::Step::bad_rule:
        break;
    }
    return stop("the last frame's unwind information is damaged");
  }

  bool arrive(bool from_signal_frame) {
    const std::uint64_t before = stack_pointer_;
    address_ = cursor_.value_of(source::Registers::pc).value_or(0);
    stack_pointer_ = cursor_.value_of(source::Registers::sp).value_or(0);
    returned_to_ = !from_signal_frame;
    if (returned_to_) address_ = plain(address_);
    // A signal handler may have a stack of its own, anywhere.
    if (from_signal_frame) return true;
    if (address_ == 0) return stop("the next return address is zero");
    return stack_pointer_ >= before || stop("the next frame lies below this one: the stack was switched");
  }

  /// The true frame pointer leads to a return address, so a candidate that alone does so is the true one.
  /// Of several, only one whose call names this very function will do.
  bool derive_frame_pointer(const UnwindRule& rule) {
    const auto& depths = module_->rules.depths_at(address_, returned_to_);
    std::vector<std::pair<std::uint64_t, std::uint64_t>> candidates;
    for (const std::int64_t depth : depths) {
      const std::uint64_t frame = stack_pointer_ + depth;
      if (depths.size() > 1 && frame % 16 != 0) continue;
      const auto address = cursor_.return_address_given(frame, rule, module_->image);
      if (address && can_be_returned_to(plain(*address))) candidates.emplace_back(frame, plain(*address));
    }
    if (candidates.size() > 1) {
      std::erase_if(candidates,
                    [&](auto candidate) { return callee_before(candidate.second) != rule.start; });
    }
    if (candidates.size() == 1) cursor_.assume_frame_pointer(candidates.front().first);
    return candidates.size() == 1;
  }

  /// Nothing unless the call was a direct one.
  std::optional<std::uint64_t> callee_before(std::uint64_t return_address) const {
    const auto before = modules_.memory().read_value<CodeBefore>(return_address - sizeof(CodeBefore));
    return (before ? call_before(*before, return_address) : std::nullopt).value_or(Call{}).callee;
  }

  bool arrive_at(const source::Registers& registers, bool from_signal_frame) {
    cursor_.reset(registers);
    return arrive(from_signal_frame);
  }

  /// Nothing has changed since the call in a stub, or after a call through a bad pointer.
  bool step_from_entry() {
    const auto caller = caller_at_entry(cursor_.registers(), memory_);
    if (!caller || !can_be_returned_to(plain(caller->program_counter()))) return step_by_frame_pointer();
    return arrive_at(*caller, false);
  }

  bool step_from_signal_return() {
    const auto interrupted = interrupted_registers(stack_pointer_, memory_);
    return interrupted ? arrive_at(*interrupted, true) : stop("the rest lies beyond what could be copied");
  }

  bool step_to_proven_caller() {
    const auto caller = result_.frames.size() == 1 ? proven_caller(copy_, modules_) : std::nullopt;
    if (!caller)
      return stop("the last frame needs a register that the kernel keeps; --thorough can follow it");
    place_is_known_ = caller->is_exact;
    return arrive_at(caller->registers, false);
  }

  bool step_by_instructions() {
    result_.frames.back().built_in_libc = true;
    source::Registers registers = cursor_.registers();
    registers.set(source::Registers::pc, address_);
    registers.set(source::Registers::sp, stack_pointer_);
    const auto caller = caller_of_bare_code(registers, returned_to_, *module_, memory_, modules_);
    if (!caller) return stop("the last frame has no unwind information; --thorough may follow it");
    if (caller->registers.program_counter() == 0) return false;
    place_is_known_ = caller->is_exact;
    return arrive_at(caller->registers, false);
  }

  bool step_by_frame_pointer() {
    const auto frame = cursor_.value_of(source::Registers::fp);
    if (!frame) return stop("the last frame has no unwind information; --thorough may follow it");
    const source::Mapping* stack = modules_.mapping_at(stack_pointer_);
    const bool on_stack =
        stack != nullptr && *frame >= stack_pointer_ && *frame < stack->end && *frame % 8 == 0;
    const auto saved = on_stack ? memory_.word_at(*frame) : std::nullopt;
    const std::uint64_t address = plain(on_stack ? memory_.word_at(*frame + 8).value_or(0) : 0);
    const char* neither = "the last frame has neither unwind information nor a frame pointer";
    if (!saved || !can_be_returned_to(address) || called_described_code(address)) return stop(neither);
    source::Registers caller;
    caller.set(source::Registers::pc, address);
    caller.set(source::Registers::fp, *saved);
    const auto stack_pointer = stack_pointer_above(*frame, caller, modules_);
    if (!stack_pointer) return stop(neither);
    caller.set(source::Registers::sp, *stack_pointer);
    return arrive_at(caller, false);
  }

  /// Code that keeps no frame pointer leaves its caller's in the register, and following that would skip the
  /// caller. It shows when the call before the return address went to some other function.
  bool called_described_code(std::uint64_t return_address) {
    const auto callee = callee_before(return_address);
    Module* module = callee ? modules_.module_at(*callee) : nullptr;
    // A call into another module goes through a stub in the PLT, which tells nothing.
    if (module == nullptr || (module_ != nullptr && module != module_)) return false;
    return !module->rules.at(*callee, false).state.empty();
  }

  const source::StackCopy& copy_;
  ModuleMap& modules_;
  const std::size_t most_frames_;
  StackMemory memory_;
  FrameCursor cursor_;
  Unwound result_;

  // The current frame.
  std::uint64_t address_;
  std::uint64_t stack_pointer_;
  bool returned_to_ = false;
  bool place_is_known_ = true;
  Module* module_ = nullptr;
};

}  // namespace

void prepare() {
  const source::StackCopy nothing;
  StackMemory memory(nothing, nullptr);
  const FrameCursor cursor(nothing.registers, memory);
}

Unwound unwind(const source::StackCopy& copy, ModuleMap& modules, bool asleep, std::size_t most_frames) {
  return StackWalk(copy, modules, asleep, most_frames).run();
}

}  // namespace threadvitals::unwind
