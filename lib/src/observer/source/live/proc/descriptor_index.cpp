#include "observer/source/live/proc/descriptor_index.hpp"

#include <chrono>

#include "observer/base/clock.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::proc {

std::string DescriptorIndex::Holder::link() const {
  return base::path_of(pid, "fd/" + std::to_string(descriptor));
}

DescriptorIndex::DescriptorIndex(std::span<const pid_t> processes) {
  // By the wall clock, a busy machine would hide who is waited for.
  const base::CpuStopwatch stopwatch;
  int descriptors_left = 100'000;
  for (const pid_t pid : processes) {
    const auto descriptors = base::list_numbers(base::path_of(pid, "fd"));
    bool refused = !descriptors && errno != ENOENT && errno != ESRCH;
    for (const int descriptor : descriptors.value_or(std::vector<int>())) {
      gave_up_ = --descriptors_left < 0 ||
                 (descriptors_left % 64 == 0 && stopwatch.elapsed() > std::chrono::milliseconds(200));
      if (gave_up_) return;
      const Holder holder{pid, descriptor};
      const auto target = base::read_link(holder.link());
      if (target) holders_[*target].push_back(holder);
      refused = !target && errno != ENOENT;
      if (refused) break;
    }
    if (refused) unread_.push_back(pid);
  }
}

std::span<const DescriptorIndex::Holder> DescriptorIndex::holders_of(const std::string& target) const {
  const auto found = holders_.find(target);
  return found != holders_.end() ? std::span<const Holder>(found->second) : std::span<const Holder>();
}

}  // namespace threadvitals::proc
