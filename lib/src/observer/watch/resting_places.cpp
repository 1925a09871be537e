#include "observer/watch/resting_places.hpp"

#include <algorithm>

namespace threadvitals::watch {
namespace {

using SiteKind = classify::WaitSite::Kind;

constexpr std::size_t most_sites = 16;

/// One queue may be waited for from several stacks.
bool is_same_site(const SharedSite& known, const classify::WaitSite& site) {
  return known && (known->stack == site.stack ||
                   (site.kind == SiteKind::on_futex && site.futex != 0 && known->futex == site.futex));
}

bool is_among(std::span<const SharedSite> known, const classify::WaitSite& site) {
  return std::ranges::any_of(known, [&](const SharedSite& one) { return is_same_site(one, site); });
}

}  // namespace

bool RestingPlaces::contains(const classify::WaitSite& site) const {
  return is_among(proven_, site) || is_same_site(learnt_, site) || is_same_site(leader_, site);
}

const classify::WaitSite* RestingPlaces::first() const {
  return proven_.empty() ? learnt_.get() : proven_.front().get();
}

void RestingPlaces::add_candidate(const SharedSite& site) {
  if (std::ranges::any_of(candidates_, [&](const Candidate& one) { return is_same_site(one.site, *site); }))
    return;
  if (candidates_.size() == most_sites) {
    candidates_.erase(std::ranges::min_element(candidates_, {}, [&](const Candidate& one) {
      return std::pair(one.site == learnt_, one.returns + one.looks_without_clients);
    }));
  }
  candidates_.push_back({site});
}

void RestingPlaces::count(Candidate& candidate, std::span<const Sighting> threads, bool has_leader) {
  const classify::WaitSite& site = *candidate.site;
  std::size_t present = 0;
  std::size_t on_its_futex = 0;
  std::size_t arrivals = 0;
  bool is_without_clients = false;
  for (const Sighting& thread : threads) {
    if (!is_same_site(candidate.site, *thread.site)) continue;
    ++present;
    if (site.futex != 0 && thread.site->futex == site.futex) ++on_its_futex;
    if (thread.has_returned) ++arrivals;
    is_without_clients = is_without_clients || thread.is_without_clients;
  }
  // Threads that only add to the crowd have not come back: a hang gathers them too.
  const std::size_t newcomers = present - std::min(present, candidate.most_threads);
  candidate.returns += arrivals - std::min(arrivals, newcomers);
  candidate.most_threads += newcomers;
  // Housekeepers are woken by timers, and each has a condition of its own.
  const bool may_be_housekeeping = site.timed && site.is_whole && on_its_futex < 2 && !has_leader;
  if (is_without_clients && !may_be_housekeeping) ++candidate.looks_without_clients;
}

void RestingPlaces::learn(std::span<const Sighting> threads, Demand demand) {
  for (const Sighting& thread : threads) {
    if (thread.site->kind == SiteKind::for_work && proven_.size() < most_sites &&
        !is_among(proven_, *thread.site))
      proven_.push_back(thread.site);
  }
  const auto at_proven =
      std::ranges::count_if(threads, [&](const Sighting& one) { return is_among(proven_, *one.site); });
  is_proven_crowded_ = is_proven_crowded_ || at_proven > 1;
  if (is_proven_crowded_) {
    learnt_ = leader_ = nullptr;
    return;
  }
  // A loop that is away from its listener is not at rest, wherever it is.
  if (demand == Demand::waiting || (!proven_.empty() && at_proven == 0)) return;

  for (const Sighting& thread : threads) {
    const SiteKind kind = thread.site->kind;
    if (kind == SiteKind::on_futex || (kind == SiteKind::on_descriptor && proven_.empty()))
      add_candidate(thread.site);
  }
  for (Candidate& candidate : candidates_) count(candidate, threads, at_proven == 1);
  choose();

  const auto is_occupied = [&](const SharedSite& site) {
    return std::ranges::any_of(threads, [&](const Sighting& one) { return is_same_site(site, *one.site); });
  };
  if (!is_occupied(learnt_)) return;
  ++looks_with_followers_;
  leader_ = nullptr;
  for (Candidate& candidate : candidates_) {
    if (is_occupied(candidate.site)) ++candidate.looks_beside_followers;
    // Whenever followers wait there is a leader, but for the moments in which one hands over to the next.
    if (candidate.site->kind == SiteKind::on_descriptor && learnt_->kind == SiteKind::on_futex &&
        candidate.most_threads == 1 && candidate.looks_beside_followers * 5 >= looks_with_followers_ * 4)
      leader_ = candidate.site;
  }
}

/// A wait in the middle of a task can show one kind of evidence too, so only more evidence replaces a choice.
void RestingPlaces::choose() {
  const auto rank = [&](const Candidate& one) {
    const bool is_eligible = proven_.empty() ? one.most_threads >= 2 : one.site->kind == SiteKind::on_futex;
    return std::tuple(is_eligible ? one.strength() : 0, one.site == learnt_, one.returns, one.most_threads);
  };
  const auto best = std::ranges::max_element(candidates_, {}, rank);
  learnt_ = best != candidates_.end() && std::get<0>(rank(*best)) > 0 ? best->site : nullptr;
}

}  // namespace threadvitals::watch
