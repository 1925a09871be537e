#pragma once

#include <sys/types.h>

#include <list>
#include <map>
#include <mutex>
#include <set>

#include "observer/base/clock.hpp"
#include "observer/model/finding.hpp"
#include "observer/model/listener.hpp"
#include "observer/model/pool.hpp"
#include "observer/watch/resting_places.hpp"

namespace threadvitals::watch {

/// The pools of a service that nobody declared: threads, or sibling processes, that rest at one place. A
/// worker is active while it is anywhere else. Any thread may call any member.
class InferredPools {
 public:
  /// A thread as of its process's last scan.
  struct Sighting {
    int id = 0;
    int namespace_id = 0;
    /// Null if it runs, or if the stack of its wait has not been taken.
    SharedSite site;
    bool is_running = false;
    bool is_declared = false;
    std::uint64_t run_count = 0;
    std::uint64_t stack_pointer = 0;
    /// Since when it is known to have got no further.
    base::Clock::time_point since;

    bool is_at_work() const {
      return is_running || (site && site->kind == classify::WaitSite::Kind::at_work);
    }
  };

  struct Look {
    pid_t pid = 0;
    bool is_target = true;
    /// The main thread's.
    std::string name;
    std::string group;
    std::vector<Sighting> threads;
  };

  /// Call it whenever a process's threads may have moved.
  void update(Look look);
  /// Each process calls this once a second.
  void tick(pid_t pid, std::span<const model::Listener> listeners, std::span<const model::Finding> findings,
            base::Clock::time_point now);
  /// `signal` is the one that killed it, where known.
  void remove(pid_t pid, std::optional<int> signal, base::Clock::time_point now);

  /// Adds them to the declared pools, under other names than theirs.
  void add_to(std::vector<model::Pool>& pools, base::Clock::time_point now);
  /// Whether it is one of several workers, of which none is free.
  bool is_in_full_pool(pid_t pid, int thread_id) const;

  /// The workers that were killed: each once, and all of the last few minutes.
  std::vector<model::WorkerDeath> take_deaths();
  std::vector<model::WorkerDeath> recent_deaths() const;

 private:
  /// Threads that may run the same loop.
  struct Family {
    enum class Threads { of_target, of_descendants, not_main };

    Threads threads = Threads::not_main;
    std::string group;
    /// Of descendants: their first listener, which tells two pools of one master apart.
    std::string listener;
    /// Null for main threads.
    SharedSite first_site;
    /// Its threads have a name that their main thread has not.
    bool is_named = false;

    RestingPlaces rests;
    /// The listeners whose clients are its queue.
    std::set<std::string> queues;
    /// Clients have waited for it.
    bool is_blamed = false;
    bool is_declared = false;
    bool is_listed = false;
    /// Its pool's name, without a suffix that keeps it apart from another's.
    std::string plain_name;
    /// Some active worker does more than wait for its own client.
    bool has_working = false;
    /// Its deaths are replaced once it has this many again.
    std::uint64_t threads_before_death = 0;
    base::Clock::time_point last_occupied;
    model::Pool pool{.origin = model::PoolOrigin::inferred, .unknown = {.deaths = true}};
  };

  struct Worker {
    Sighting seen;
    Family* family = nullptr;
    /// The last site that it was known to be at.
    SharedSite last_site;
    /// Since when it has been at its present site and depth.
    base::Clock::time_point arrived;
    /// Where it was when clients waited for it.
    SharedSite blamed_site;
    /// For how long it had been stuck there, as of the finding that holds.
    double blamed_seconds = 0;
    bool has_returned = false;
    bool has_rested = false;
    /// It has rested, or was at work when it was last at a known site.
    bool is_member = false;
    /// Where a JIT compiler's frames hide the rest of the stack, only its depth tells rest from a task's
    /// wait. That depth changes as the code is compiled, so it is chosen by a running majority.
    std::uint64_t resting_depth = 0;
    int depth_votes = 0;
  };

  struct Process {
    bool is_target = true;
    std::string name;
    std::string group;
    std::vector<model::Listener> listeners;
    std::map<int, Worker> workers;
  };

  struct Death {
    model::WorkerDeath death;
    base::Clock::time_point time;
    /// Null once it has been counted.
    Family* family = nullptr;
    bool is_taken = false;
  };

  Family* family_for(const Process& process, const Worker& worker, bool is_main);
  void place(const Process& process, Worker& worker, bool is_main);
  void read_demand();
  void learn(base::Clock::time_point now);
  bool is_without_clients(const Worker& worker) const;
  void vote_on_depth(Worker& worker) const;
  void blame(const model::Finding& finding);
  void count_deaths(base::Clock::time_point now);
  void count(base::Clock::time_point now);
  static void add_worker(Family& family, const Process& process, Worker& worker, base::Clock::time_point now);
  void add_queue(Family& family) const;
  static bool is_at_rest(const Worker& worker);
  static bool follows_other_family(const Process& process, const Worker& worker);
  std::string name_of(const Family& family) const;
  /// Null while it is absent.
  const Process* target() const;

  mutable std::mutex mutex_;
  std::map<pid_t, Process> processes_;
  /// The last target's group and name.
  std::pair<std::string, std::string> program_;
  std::list<Family> families_;
  std::vector<Death> deaths_;
  Demand demand_ = Demand::served;
  /// The oldest reading of a listener that `demand_` rests on.
  base::Clock::time_point demand_read_at_;
  /// Nothing more is learnt from the same sightings after a few steps, so a quiet service costs nothing.
  int steps_left_ = 0;
  bool are_counts_stale_ = false;
  base::Clock::time_point next_step_;
  base::Clock::time_point counted_at_;
  std::uint64_t next_id_ = 1ULL << 62;
};

}  // namespace threadvitals::watch
