#include "observer/history/timeline.hpp"

#include <algorithm>
#include <numeric>

namespace threadvitals::history {

Timeline::Timeline(std::vector<Entry> before, std::vector<std::shared_ptr<const Sample>> samples,
                   base::Clock::time_point end, const Now& now)
    : before_(std::move(before)), samples_(std::move(samples)) {
  if (samples_.empty()) return;
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    const Sample& sample = *samples_[i];
    for (int repeat = 0; repeat < sample.repeats; ++repeat)
      periods_.push_back(
          {now.wall_of(sample.time_of_repeat(repeat)), now.wall_of(sample.time_of_repeat(repeat + 1))});
    const auto until =
        i + 1 < samples_.size() ? samples_[i + 1]->previous_end : std::max(end, sample.last_repeat);
    periods_.push_back({now.wall_of(sample.last_repeat), now.wall_of(until)});
  }
  for (const Entry& entry : before_) apply(entry, 0);
  std::size_t period = 0;
  for (const auto& sample : samples_) {
    for (const Entry& change : sample->changes) apply(change, period);
    period += 1 + sample->repeats;
  }
}

void Timeline::apply(const Entry& change, std::size_t sample) {
  std::vector<Stay>& stays = threads_[change.thread->id];
  if (!stays.empty() && stays.back().end > sample) {
    stays.back().end = sample;
    if (stays.back().first == sample) stays.pop_back();
  }
  if (change.state) stays.push_back({&change, sample, periods_.size()});
}

const Entry* Timeline::entry_at(int id, std::size_t sample) const {
  const auto thread = threads_.find(id);
  if (thread == threads_.end()) return nullptr;
  const auto stay = std::ranges::upper_bound(thread->second, sample, {}, &Stay::end);
  return stay != thread->second.end() && stay->first <= sample ? stay->entry : nullptr;
}

std::vector<int> Timeline::counts(std::span<const Stay> stays) const {
  std::vector<int> counts(periods_.size());
  for (const Stay& stay : stays) {
    ++counts[stay.first];
    if (stay.end < counts.size()) --counts[stay.end];
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

int quantile(std::vector<int> counts, double share) {
  const auto nth =
      counts.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(counts.size() - 1));
  std::nth_element(counts.begin(), nth, counts.end());
  return *nth;
}

}  // namespace threadvitals::history
