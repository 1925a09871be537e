#include <sys/syscall.h>

#include <algorithm>

#include "observer/watch/thread_record.hpp"

namespace threadvitals::watch {
namespace {

constexpr std::size_t most_known_sites = 12;

/// A worker serves each client through another descriptor.
WaitState::Place without_descriptor(WaitState::Place place) {
  if (place.front() != SYS_futex) place.back() = 0;
  return place;
}

}  // namespace

const KnownSites::Entry* KnownSites::entry_for(const WaitState& wait) const {
  const auto found = std::ranges::find(entries_, without_descriptor(wait.place), &Entry::place);
  return wait.call && found != entries_.end() ? &*found : nullptr;
}

std::shared_ptr<const classify::WaitSite> KnownSites::find(const WaitState& wait) const {
  const Entry* entry = entry_for(wait);
  return entry != nullptr ? entry->site : nullptr;
}

bool KnownSites::wants_stack(const WaitState& wait, base::Clock::time_point now) const {
  constexpr unsigned most_tries = 24, most_second_looks = 6;
  if (!wait.call || wait.lacks_stack() || wait.owner != 0 || tries_ >= most_tries) return false;
  const Entry* entry = entry_for(wait);
  // A loop may have been seen before it listened, or while it had stopped accepting.
  return entry == nullptr || (entry->site->kind == classify::WaitSite::Kind::on_descriptor &&
                              tries_ < most_second_looks && entry->run_count != wait.counts.run_count &&
                              now - entry->time >= std::chrono::seconds(2U << tries_));
}

void KnownSites::add(const WaitState& wait, classify::WaitSite site, base::Clock::time_point now) {
  const WaitState::Place place = without_descriptor(wait.place);
  auto entry = std::ranges::find(entries_, place, &Entry::place);
  if (entry == entries_.end() && entries_.size() == most_known_sites) {
    // The oldest that cannot be a resting place, if there is one.
    entry = std::ranges::min_element(entries_, {}, [](const Entry& one) {
      return std::pair(one.site->kind != classify::WaitSite::Kind::at_work, one.time);
    });
  } else if (entry == entries_.end()) {
    entry = entries_.emplace(entries_.end());
  } else if (entry->site->kind == classify::WaitSite::Kind::for_work && entry->site->stack == site.stack) {
    return;
  }
  *entry = {place, std::make_shared<const classify::WaitSite>(std::move(site)), now, wait.counts.run_count};
}

}  // namespace threadvitals::watch
