#include "observer/wording/summary.hpp"

#include <algorithm>
#include <array>

#include "observer/classify/frames.hpp"
#include "observer/diagnose/summary.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/findings.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::wording {
namespace {

using classify::Role;

std::string spinning_text(const model::Snapshot& snapshot, Threads crowd) {
  const model::Thread& first = *crowd.front();
  std::string text =
      subject_text(crowd, "is", "are") + ' ' + place_text(snapshot, first) + callers_text(snapshot, crowd);
  double awake = first.awake_seconds.value_or(0);
  double share = 0;
  for (const model::Thread* thread : crowd) {
    awake = std::min(awake, thread->awake_seconds.value_or(0));
    share += thread->cpu_share.value_or(0);
  }
  if (awake >= 1)
    return text + (crowd.size() == 1 ? ", and has" : ", and have") + " not slept for " +
           model::duration_text(awake);
  return share > 0 ? text + ", using " + model::decimal_text(share * 100, 0) + "% of a CPU" : text;
}

/// A peer that owes nothing is no news.
bool is_held_up_by_peer(const model::Thread& thread) {
  const model::Resource* connection = model::awaited_connection(thread);
  return connection != nullptr && connection->silence && connection->silence->seconds >= 1 &&
         connection->silence->kind != model::PeerSilence::Kind::silent;
}

std::string closed_peers_text(const std::vector<std::string>& peers) {
  return (peers.size() == 1 ? peers.front() + " has closed a connection that is"
                            : std::to_string(peers.size()) + " peers, such as " + peers.front() +
                                  ", have closed connections that are") +
         " still open here, as when a thread spins on the end of its input.";
}

std::string crowd_text(const model::Snapshot& snapshot, const diagnose::Crowd& crowd) {
  const Threads threads = crowd.threads;
  const model::Thread& first = *threads.front();
  if (crowd.role == Role::computing) return spinning_text(snapshot, threads);
  if (crowd.role == Role::unread) {
    const bool is_held = snapshot.frozen || model::is_stopped(first.kernel_state);
    return subject_text(threads, "is ", "are ") +
           (is_held ? place_text({.state = classify::place_of(snapshot, first).state})
                    : "asleep, and could not be read");
  }
  const std::string time = time_waited_text(threads, model::seconds_asleep);
  const std::string rest = rest_of_chains(snapshot, threads);
  if (crowd.wants_something) {
    return (time.empty() ? subject_text(threads, "waits", "wait")
                         : subject_text(threads, "has waited ", "have waited ") + time) +
           " for " + awaited_text(snapshot, threads) + rest;
  }
  return (time.empty() ? subject_text(threads, "is ", "are ")
                       : subject_text(threads, "has been ", "have been ")) +
         place_text(snapshot, first) + resources_text(threads) + (time.empty() ? "" : " for " + time) +
         (crowd.role == Role::uninterruptible && first.wait ? uninterruptible_text(threads) : "") +
         callers_text(snapshot, threads) +
         (rest.empty() && is_held_up_by_peer(first) ? peers_text(threads) : rest);
}

/// Our stacks of such a process show its runtime, and not its program. Those tools need a process that runs.
std::string other_tool_text(const model::Snapshot& snapshot) {
  const std::string pid = std::to_string(snapshot.pid);
  switch (snapshot.recorded ? classify::Runtime::none : classify::runtime_of(snapshot)) {
    case classify::Runtime::jvm:
      return "This is a JVM: `jcmd " + pid + " Thread.print` shows its Java stacks.";
    case classify::Runtime::python:
      return "This is Python: `py-spy dump --pid " + pid + "` shows its Python stacks.";
    case classify::Runtime::node:
      return "This is Node.js: `node inspect -p " + pid + "` shows its JavaScript stacks.";
    case classify::Runtime::go:
      return "This is Go: `dlv attach " + pid + "`, or its /debug/pprof/goroutine, shows its goroutines.";
    case classify::Runtime::none:
      break;
  }
  return {};
}

std::string crash_summary(const model::Snapshot& snapshot, const model::Thread& thread) {
  const model::Crash& crash = *snapshot.crash;
  const std::string frame = classify::location_of(snapshot, thread).function;
  std::string place = frame.empty() ? "" : " in " + frame;
  if (thread.wait) place = ' ' + place_text(snapshot, thread);
  // A signal from outside goes to whichever thread will take it, which is then not to blame.
  return (crash.sender_pid ? "It was killed by " + model::crash_text(crash) + ", which reached " +
                                 model::thread_text(thread)
                           : model::thread_text(thread) + " crashed with " + model::crash_text(crash)) +
         place + callers_text(snapshot, std::array{&thread}) + '.';
}

std::string growth_text(const model::Snapshot& snapshot) {
  const diagnose::Threads newer = diagnose::threads_where(snapshot, [&](const model::Thread& thread) {
    return thread.elapsed_seconds <= snapshot.thread_growth->seconds;
  });
  return "Its threads have only grown in number, from " + std::to_string(snapshot.thread_growth->from) +
         " to " + std::to_string(snapshot.thread_count) + " in " +
         model::duration_text(snapshot.thread_growth->seconds) +
         (newer.empty() ? "" : ": " + names_text(newer, true));
}

}  // namespace

std::string killed_worker_text(const model::WorkerDeath& death) {
  return "Worker process " + std::to_string(death.namespace_thread_id) + " of pool " + death.pool +
         " was killed by " + model::signal_text(death.signal);
}

void add_summary(model::Dump& dump) {
  constexpr std::size_t most_lines = 8;
  const model::Snapshot& snapshot = dump.snapshot;
  const diagnose::Summary summary = diagnose::summarise(dump);

  std::vector<model::Highlight> last;
  if (!snapshot.closed_peers.empty()) last.push_back({closed_peers_text(snapshot.closed_peers)});
  if (snapshot.thread_growth) last.push_back({growth_text(snapshot) + '.'});
  if (const std::string tool = other_tool_text(snapshot); !tool.empty())
    last.push_back({.summary = tool, .about_runtime = true});
  if (const diagnose::Threads& idle = summary.idle; !idle.empty()) {
    last.push_back({model::count_text(idle.size(), "thread") + (idle.size() == 1 ? " is" : " are") +
                        " idle: " + names_text(idle, true) + '.',
                    diagnose::ids_of(idle)});
  }

  std::vector<model::Highlight>& lines = dump.highlights;
  if (summary.crashed != nullptr)
    lines.push_back({crash_summary(snapshot, *summary.crashed), {summary.crashed->id}});
  if (const auto& killed = snapshot.killed_workers; !killed.empty()) {
    lines.push_back(
        {killed_worker_text(killed.back()) + ", " +
         model::duration_text(std::max(0.0, model::seconds_between(killed.back().time, snapshot.time))) +
         " ago" + (killed.size() > 1 ? ", after " + model::count_text(killed.size() - 1, "other") : "") +
         '.'});
  }
  const std::size_t room = most_lines - last.size() - lines.size();
  const std::span crowds(summary.crowds);
  const std::size_t told = crowds.size() <= room ? crowds.size() : room - 1;
  for (const diagnose::Crowd& crowd : crowds.first(told))
    lines.push_back({crowd_text(snapshot, crowd) + '.', diagnose::ids_of(crowd.threads)});
  diagnose::Threads others;
  for (const diagnose::Crowd& crowd : crowds.subspan(told))
    others.insert(others.end(), crowd.threads.begin(), crowd.threads.end());
  if (!others.empty())
    lines.push_back({subject_text(others, "is", "are") + " at work or waiting in other places.",
                     diagnose::ids_of(others)});
  lines.insert(lines.end(), last.begin(), last.end());
  if (lines.empty())
    lines.push_back({snapshot.threads.empty() || dump.findings.empty() ? "There are no threads to show."
                                                                       : "Every thread is in the findings."});

  if (summary.untraceable > 0) {
    dump.hints = {"Not checked for deadlock: " + model::count_text(summary.untraceable, "thread") +
                  " waiting on a condition variable, a semaphore or a lock that records no owner."};
  }
}

}  // namespace threadvitals::wording
