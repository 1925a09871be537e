#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "observer/unwind/frame_depth.hpp"
#include "observer/unwind/frame_table.hpp"

namespace threadvitals::unwind {

/// A call or a jump.
struct Branch {
  std::uint64_t from = 0;
  /// Nothing if it goes through a register.
  std::optional<std::uint64_t> to;
  bool is_call = false;
};

/// So far above the stack pointer, or else the frame pointer.
struct StackPlace {
  std::int64_t offset = 0;
  bool from_frame = false;

  bool operator==(const StackPlace&) const = default;
};

/// Where code without call frame information has its caller's registers. One without a place is unchanged.
struct FrameExit {
  StackPlace stack;
  std::optional<StackPlace> return_address, frame_pointer;
};

/// A function's call of a leaf, and how far above the stack pointer it then has its own return address.
struct LeafCall {
  std::uint64_t returns_to = 0;
  std::int64_t return_address_offset = 0;
};

/// How to get from a frame at one address to its caller's.
struct UnwindRule {
  /// libunwind's register state; empty if the code has no call frame information of use.
  std::vector<std::uint64_t> state;
  /// The trampoline that signal handlers return to.
  bool signal_frame = false;
  /// The instruction before the address is a call, as it is before every real return address.
  bool follows_call = false;
  /// The function, or the part of it that holds the address.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  /// Each is filled at first need.
  std::optional<std::vector<std::int64_t>> depths;
  std::optional<std::vector<Branch>> branches;
  std::optional<FrameExit> exit;
  bool exit_was_sought = false;
  /// By the caller's entry.
  std::map<std::uint64_t, std::vector<LeafCall>> calls_from;
};

/// The rules of one module, each worked out once.
class UnwindRules {
 public:
  /// Both must outlive it.
  UnwindRules(const symbols::ModuleFiles& files, symbols::LoadedImage& image)
      : files_(files), image_(image) {}

  /// For a return address, or else for a program counter. Valid until `refresh`.
  UnwindRule& at(std::uint64_t address, bool returned_to);

  /// `frame_depths` at the same address.
  const std::vector<std::int64_t>& depths_at(std::uint64_t address, bool returned_to);

  /// From the rule's start to its end. Empty if that is very long or cannot be read.
  Code code_of(const UnwindRule& rule);

  /// Between dumps: bounds the memory held, and forgets what rests on a failed read.
  void refresh();

 private:
  const FrameTable& table();
  UnwindRule rule_covering(std::uint64_t address);
  UnwindRule rule_around_system_call(std::uint64_t address);

  const symbols::ModuleFiles& files_;
  symbols::LoadedImage& image_;
  std::optional<FrameTable> table_;
  std::unordered_map<std::uint64_t, UnwindRule> rules_;
  std::uint64_t failed_reads_ = 0;
};

}  // namespace threadvitals::unwind
