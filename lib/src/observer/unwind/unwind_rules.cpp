#include "observer/unwind/unwind_rules.hpp"

#include "observer/unwind/frame_cursor.hpp"
#include "observer/unwind/processor.hpp"

namespace threadvitals::unwind {

const FrameTable& UnwindRules::table() {
  if (!table_) table_.emplace(image_, files_);
  return *table_;
}

UnwindRule UnwindRules::rule_covering(std::uint64_t address) {
  const FrameTable::Entry* entry = table().entry_for(address);
  return entry != nullptr ? read_unwind_rule(image_, table().base(), *entry, address) : UnwindRule{};
}

// glibc ends the description of `clone` just before its system call, since the child must not use it.
// For the parent, which waits there under `posix_spawn`, the last rule still holds.
UnwindRule UnwindRules::rule_around_system_call(std::uint64_t address) {
  const auto instruction = system_call_before(image_, address);
  return instruction ? rule_covering(*instruction - 1) : UnwindRule{};
}

UnwindRule& UnwindRules::at(std::uint64_t address, bool returned_to) {
  const std::uint64_t key = address * 2 + (returned_to ? 1 : 0);
  if (const auto known = rules_.find(key); known != rules_.end()) return known->second;

  if (is_bare_signal_return(image_, address)) return rules_[key] = {.signal_frame = true};

  // After a call that never returns, the return address is already in the next function.
  UnwindRule rule = rule_covering(returned_to ? address - 1 : address);
  if (returned_to) {
    const auto before = image_.read<CodeBefore>(address - sizeof(CodeBefore));
    rule.follows_call = before && call_before(*before, address);
  } else if (rule.state.empty()) {
    rule = rule_around_system_call(address);
  }
  return rules_[key] = std::move(rule);
}

Code UnwindRules::code_of(const UnwindRule& rule) {
  constexpr std::uint64_t max_function_bytes = std::uint64_t{512} * 1024;
  if (rule.end - rule.start > max_function_bytes) return {};
  return {rule.start, image_.read_array<std::byte>(rule.start, rule.end - rule.start)};
}

const std::vector<std::int64_t>& UnwindRules::depths_at(std::uint64_t address, bool returned_to) {
  UnwindRule& rule = at(address, returned_to);
  if (rule.depths) return *rule.depths;
  const std::uint64_t inside = returned_to ? address - 1 : address;
  std::vector<Code> parts{code_of(rule)};
  rule.depths = frame_depths(parts, inside);
  if (!rule.depths->empty()) return *rule.depths;

  // Perhaps this is a function's cold part, whose prologue is in the hot one.
  const FrameTable::Entry* entry = table().entry_for(inside);
  if (const FrameTable::Entry* hot = entry != nullptr ? table().described_before(*entry) : nullptr) {
    parts.insert(parts.begin(), code_of(rule_covering(table().base() + hot->function)));
    rule.depths = frame_depths(parts, inside);
  }
  return *rule.depths;
}

void UnwindRules::refresh() {
  constexpr std::size_t max_rules = 20'000;
  const bool doubtful = failed_reads_ != image_.failed_reads() || (table_ && table_->empty());
  failed_reads_ = image_.failed_reads();
  if (doubtful) table_.reset();
  if (doubtful || rules_.size() > max_rules) rules_.clear();
}

}  // namespace threadvitals::unwind
