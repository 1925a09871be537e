#pragma once

#include <memory>
#include <span>
#include <vector>

#include "observer/classify/wait_site.hpp"

namespace threadvitals::watch {

using SharedSite = std::shared_ptr<const classify::WaitSite>;

/// What a service's clients ask of it at one moment.
enum class Demand {
  /// It listens, and no client is connected.
  none,
  /// Nobody is known to wait.
  served,
  waiting
};

/// Learns where the threads that run one loop wait for new work. Not thread-safe.
///
/// Some waits prove that by themselves. A condition or a pipe is believed once threads keep coming back
/// to it, or stay there while no client is connected. A hang looks like neither, and nothing is learnt while
/// clients wait.
class RestingPlaces {
 public:
  struct Sighting {
    SharedSite site;
    /// It has done some work since it was last seen, rather than just been woken by a timer.
    bool has_returned = false;
    /// It was there already at a moment when no client was connected.
    bool is_without_clients = false;
  };

  /// Call it about once a second, with all the threads that are at a known site.
  void learn(std::span<const Sighting> threads, Demand demand);

  bool contains(const classify::WaitSite& site) const;
  /// The most telling; null if none is known.
  const classify::WaitSite* first() const;

 private:
  struct Candidate {
    SharedSite site;
    std::size_t most_threads = 0;
    std::size_t returns = 0;
    std::size_t looks_without_clients = 0;
    /// In how many of `looks_with_followers_` it had a thread too.
    std::size_t looks_beside_followers = 0;

    /// How many of the two kinds of evidence it has.
    int strength() const { return (returns >= 3 ? 1 : 0) + (looks_without_clients >= 2 ? 1 : 0); }
  };

  void add_candidate(const SharedSite& site);
  static void count(Candidate& candidate, std::span<const Sighting> threads, bool has_leader);
  void choose();

  std::vector<SharedSite> proven_;
  /// Several threads have been at proven sites at once. So the others are no followers of one leader.
  bool is_proven_crowded_ = false;
  std::vector<Candidate> candidates_;
  /// Where most of them rest, and where one does on behalf of those.
  SharedSite learnt_;
  SharedSite leader_;
  std::size_t looks_with_followers_ = 0;
};

}  // namespace threadvitals::watch
