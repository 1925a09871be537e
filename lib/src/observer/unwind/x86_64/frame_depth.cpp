#include "observer/unwind/frame_depth.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include "observer/unwind/x86_64/instruction.hpp"

namespace threadvitals::unwind {
namespace {

/// rbp less rsp, or `frameless` before the prologue and after an epilogue.
using Depth = std::int64_t;
constexpr Depth frameless = std::numeric_limits<Depth>::min();

/// Paths disagree after a call that never returns; more often than this only if a loop grows the stack.
constexpr std::size_t max_depths_per_instruction = 4;
constexpr std::int64_t max_alignment = 256;

/// Carries the depth along every path through one function.
class DepthWalk {
 public:
  std::vector<Depth> depths_at(std::span<const Code> parts, std::uint64_t address) {
    if (parts.empty() || !std::all_of(parts.begin(), parts.end(), [&](auto& part) { return decode(part); })) {
      return {};
    }
    std::sort(steps_.begin(), steps_.end(), [](auto& a, auto& b) { return a.address < b.address; });
    follow(parts.front().address, frameless);
    for (const Code& part : parts) {
      if (!follow_unreached(part)) return {};
    }

    const Step* step = step_holding(address);
    if (refused_ || step == nullptr) return {};
    std::vector<Depth> depths;
    for (const Depth depth : step->depths) {
      for (Depth gap = 0; depth >= 0 && gap < alignment_; gap += 8) depths.push_back(depth + gap);
    }
    std::sort(depths.begin(), depths.end());
    depths.erase(std::unique(depths.begin(), depths.end()), depths.end());
    return depths;
  }

 private:
  struct Step {
    std::uint64_t address = 0;
    Instruction instruction;
    /// Before the instruction.
    std::vector<Depth> depths;
  };

  bool decode(const Code& part) {
    for (std::size_t at = 0; at < part.bytes.size(); at += steps_.back().instruction.length) {
      const auto instruction = decode_instruction(std::span(part.bytes).subspan(at));
      if (!instruction) return false;
      steps_.push_back({part.address + at, *instruction, {}});
    }
    return true;
  }

  Step* step_holding(std::uint64_t address) {
    const auto after = std::partition_point(steps_.begin(), steps_.end(),
                                            [&](const Step& step) { return step.address <= address; });
    if (after == steps_.begin()) return nullptr;
    Step& step = *std::prev(after);
    return address - step.address < static_cast<std::uint64_t>(step.instruction.length) ? &step : nullptr;
  }

  /// The cases of a switch and the landing pads of exceptions are entered from tables, at the depth of
  /// the function's body. False if nothing leads into `part` at all: it is some other function's.
  bool follow_unreached(const Code& part) {
    const auto inside = [&](const Step& step) { return step.address - part.address < part.bytes.size(); };
    if (std::none_of(steps_.begin(), steps_.end(), [&](auto& s) { return inside(s) && !s.depths.empty(); })) {
      return false;
    }
    for (const Step& step : steps_) {
      if (inside(step) && step.depths.empty() && !is_padding(step.instruction)) {
        follow(step.address, body_depth_.value_or(frameless));
      }
    }
    return true;
  }

  void follow(std::uint64_t entry, Depth entry_depth) {
    std::vector<std::pair<std::uint64_t, Depth>> pending{{entry, entry_depth}};
    while (!pending.empty() && !refused_) {
      const auto [address, depth] = pending.back();
      pending.pop_back();
      Step* step = step_holding(address);
      if (step == nullptr || step->address != address) continue;
      if (std::find(step->depths.begin(), step->depths.end(), depth) != step->depths.end()) continue;
      step->depths.push_back(depth);
      refused_ = step->depths.size() > max_depths_per_instruction;

      const Instruction& instruction = step->instruction;
      const std::uint64_t next = address + instruction.length;
      if (depth >= 0 && (instruction.is_call() || jumps_indirectly(instruction))) {
        body_depth_ = std::min(depth, body_depth_.value_or(depth));
      }
      if (ends_probe_loop(*step)) {
        pending.emplace_back(next, *probe_depth_);
        continue;
      }
      const Depth after = depth_after(instruction, depth);
      if (jumps(instruction) || branches(instruction))
        pending.emplace_back(next + instruction.immediate, after);
      if (!ends_path(instruction)) pending.emplace_back(next, after);
    }
  }

  /// -fstack-clash-protection makes a large frame a page at a time, until rsp equals r11.
  bool ends_probe_loop(const Step& step) {
    if (!probe_depth_ || step.instruction.opcode != 0x75) return false;
    const Step* before = step_holding(step.address - 1);
    return before != nullptr && before->instruction.opcode == 0x39 &&
           before->instruction.rm == Instruction::rsp && before->instruction.reg == Instruction::r11;
  }

  void track_probe_limit(const Instruction& i, Depth depth) {
    if (i.opcode == 0x8d && i.reg == Instruction::r11 && i.base == Instruction::rsp) {
      probe_depth_ = depth - i.displacement;
    } else if (moves_register(i, Instruction::r11, Instruction::rsp)) {
      probe_depth_ = depth;
    } else if (probe_depth_ && has_immediate_operand(i, Instruction::r11) && i.operation() == 5) {
      *probe_depth_ += i.immediate;
    }
  }

  Depth depth_after(const Instruction& i, Depth depth) {
    constexpr int rsp = Instruction::rsp, rbp = Instruction::rbp;
    if (moves_register(i, rbp, rsp)) return 0;
    if (depth == frameless || i.opcode == 0xc9 || (pops(i) && i.reg == rbp)) return frameless;
    track_probe_limit(i, depth);
    if (moves_register(i, rsp, rbp)) return 0;
    if (i.opcode == 0x8d && i.reg == rsp && i.base == rsp) return depth - i.displacement;
    if (i.opcode == 0x8d && i.reg == rsp && i.base == rbp) return -i.displacement;
    if (has_immediate_operand(i, rsp)) return depth_after_arithmetic(i, depth);
    refused_ |= computes_stack_pointer(i);
    return depth + (pushes(i) ? 8 : pops(i) ? -8 : 0);
  }

  Depth depth_after_arithmetic(const Instruction& i, Depth depth) {
    constexpr int add = 0, mask = 4, subtract = 5, compare = 7;
    if (i.operation() == add) return depth - i.immediate;
    if (i.operation() == subtract) return depth + i.immediate;
    if (i.operation() == mask && i.immediate < 0 && i.immediate >= -max_alignment) {
      alignment_ = std::max(alignment_, -i.immediate);
    } else if (i.operation() != compare) {
      refused_ = true;
    }
    return depth;
  }

  std::vector<Step> steps_;
  std::optional<Depth> body_depth_;
  std::optional<Depth> probe_depth_;
  std::int64_t alignment_ = 8;
  bool refused_ = false;
};

}  // namespace

std::vector<std::int64_t> frame_depths(std::span<const Code> parts, std::uint64_t address) {
  return DepthWalk().depths_at(parts, address);
}

}  // namespace threadvitals::unwind
