#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "observer/unwind/frame_table.hpp"
#include "observer/unwind/x86_64/frame_depth.hpp"

namespace threadvitals::unwind {

/// How to get from a frame at one address to its caller's.
struct UnwindRule {
  /// libunwind's register state; empty if the code has no call frame information.
  std::vector<std::uint64_t> state;
  /// The trampoline that signal handlers return to.
  bool signal_frame = false;
  /// The instruction before the address is a call, as it is before every real return address.
  bool follows_call = false;
  /// The function, or the part of it that holds the address.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  /// Filled at first need.
  std::optional<std::vector<std::int64_t>> depths;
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

  /// Between dumps: bounds the memory held, and forgets what rests on a failed read.
  void refresh();

 private:
  const FrameTable& table();
  UnwindRule rule_covering(std::uint64_t address);
  UnwindRule rule_around_system_call(std::uint64_t address);
  Code code_of(const UnwindRule& rule);

  const symbols::ModuleFiles& files_;
  symbols::LoadedImage& image_;
  std::optional<FrameTable> table_;
  std::unordered_map<std::uint64_t, UnwindRule> rules_;
  std::uint64_t failed_reads_ = 0;
};

}  // namespace threadvitals::unwind
