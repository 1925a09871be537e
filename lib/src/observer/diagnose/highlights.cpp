#include <algorithm>
#include <map>
#include <set>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/chain_text.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

using Crowd = std::vector<const model::Thread*>;

/// Most telling first.
enum class Doing { wants_something, uninterruptible, spins, waits_in_work, runs, unknown };

Doing doing_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  if (is_stopped(thread) || snapshot.frozen) return Doing::unknown;
  if (thread.kernel_state == model::KernelState::running) {
    return thread.cpu_share.value_or(1) >= 0.25 || thread.awake_seconds.value_or(0) >= 1 ? Doing::spins
                                                                                         : Doing::runs;
  }
  if (thread.kernel_state == model::KernelState::uninterruptible) return Doing::uninterruptible;
  if (!thread.wait) return Doing::unknown;
  const bool reads = thread.wait->kind == model::WaitKind::io && !thread.wait->writing;
  const bool wants =
      model::is_lock(thread.wait->kind) || should_be_short(thread) || (has_edge(thread) && !reads);
  return wants ? Doing::wants_something : Doing::waits_in_work;
}

std::string resources_text(const Crowd& crowd) {
  constexpr std::size_t most = 4;
  std::set<std::string> resources;
  for (const model::Thread* thread : crowd) {
    if (thread->wait && thread->wait->resource)
      resources.insert(model::resource_text(thread->wait->resource));
  }
  std::string text;
  std::size_t listed = 0;
  for (const std::string& resource : resources) {
    if (listed++ == most) break;
    text += (text.empty() ? " (" : ", ") + resource;
  }
  if (resources.size() > most) text += ", and " + std::to_string(resources.size() - most) + " more";
  return text.empty() ? text : text + ')';
}

std::string time_waited_text(const Crowd& crowd) {
  const model::Thread& longest = **std::ranges::max_element(
      crowd, {}, [](const model::Thread* thread) { return model::seconds_asleep(*thread); });
  const double seconds = model::seconds_asleep(longest);
  if (seconds < 1) return {};
  return std::string(" for ") +
         (!longest.wait_seconds ? "at least "
          : crowd.size() > 1    ? "up to "
                                : "") +
         model::duration_text(seconds);
}

std::string spinning_text(const model::Snapshot& snapshot, const Crowd& crowd) {
  const model::Thread& first = *crowd.front();
  std::string text =
      subject_text(crowd, "is", "are") + ' ' + place_text(snapshot, first) + callers_text(snapshot, first);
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

std::string crowd_text(const model::Snapshot& snapshot, Doing doing, const Crowd& crowd) {
  const model::Thread& first = *crowd.front();
  const std::string waited = time_waited_text(crowd);
  const std::string rest = rest_of_chain(snapshot, {&snapshot, &first});
  if (doing == Doing::spins) return spinning_text(snapshot, crowd);
  if (doing == Doing::wants_something) {
    const std::string verb = waited.empty()
                                 ? subject_text(crowd, "waits", "wait")
                                 : subject_text(crowd, "has", "have") + " waited" + waited.substr(4);
    return verb + " for " + awaited_text(first) + within_call(snapshot, first) + rest;
  }
  std::string text =
      (waited.empty() ? subject_text(crowd, "is ", "are ") : subject_text(crowd, "has been ", "have been ")) +
      place_text(snapshot, first) + resources_text(crowd) + waited;
  if (doing == Doing::uninterruptible && first.wait) {
    text += ", in an uninterruptible sleep" +
            (first.wait->kernel_function.empty() ? "" : " in " + first.wait->kernel_function);
  }
  return text + callers_text(snapshot, first) + rest;
}

std::string crowd_key(const model::Snapshot& snapshot, Doing doing, const model::Thread& thread) {
  if (doing == Doing::unknown) return is_stopped(thread) ? "stopped" : "";
  if (doing == Doing::wants_something)
    return thread.wait->pool.empty() ? awaited_text(thread) : thread.wait->pool;
  return place_text(snapshot, thread);
}

/// Our stacks of such a process show its runtime, and not its program.
std::string other_tool_text(const model::Snapshot& snapshot) {
  // Those tools are named for a process that still runs.
  if (snapshot.recorded) return {};
  const auto has_module = [&](std::string_view prefix) {
    return std::ranges::any_of(snapshot.modules,
                               [&](const model::Module& module) { return module.name.starts_with(prefix); });
  };
  const auto has_frame = [&](std::string_view prefix) {
    return std::ranges::any_of(snapshot.threads, [&](const model::Thread& thread) {
      return !thread.frames.empty() && thread.frames.front().function.starts_with(prefix);
    });
  };
  const std::string pid = std::to_string(snapshot.pid);
  if (has_module("libjvm.so")) return "This is a JVM: `jcmd " + pid + " Thread.print` shows its Java stacks";
  if (has_module("python") || has_module("libpython"))
    return "This is Python: `py-spy dump --pid " + pid + "` shows its Python stacks";
  const bool is_node =
      has_module("libnode.so") || std::ranges::any_of(snapshot.modules, [](const model::Module& module) {
        return module.name == "node" || module.name == "nodejs";
      });
  if (is_node) return "This is Node.js: `node inspect -p " + pid + "` shows its JavaScript stacks";
  if (has_frame("runtime."))
    return "This is Go: `dlv attach " + pid + "`, or its /debug/pprof/goroutine, shows its goroutines";
  return {};
}

std::string crash_summary(const model::Snapshot& snapshot, const model::Thread& thread) {
  const model::Crash& crash = *snapshot.crash;
  const std::string frame = application_frame(snapshot, thread);
  std::string place = frame.empty() ? "" : " in " + frame;
  if (thread.wait) place = ' ' + place_text(snapshot, thread);
  // A signal from outside goes to whichever thread will take it, which is then not to blame.
  return (crash.sender_pid ? "It was killed by " + model::crash_text(crash) + ", which reached " +
                                 model::thread_text(thread)
                           : model::thread_text(thread) + " crashed with " + model::crash_text(crash)) +
         place + callers_text(snapshot, thread) + '.';
}

std::string growth_text(const model::Snapshot& snapshot) {
  Crowd newer;
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.elapsed_seconds <= snapshot.thread_growth->seconds) newer.push_back(&thread);
  }
  return "Its threads have only grown in number, from " + std::to_string(snapshot.thread_growth->from) +
         " to " + std::to_string(snapshot.thread_count) + " in " +
         model::duration_text(snapshot.thread_growth->seconds) +
         (newer.empty() ? "" : ": " + names_text(newer, true));
}

}  // namespace

std::vector<model::Highlight> highlights(const model::Dump& dump) {
  constexpr std::size_t most_lines = 8;
  const model::Snapshot& snapshot = dump.snapshot;
  // The findings about locks tell all of their threads. Those about pools tell only of one.
  std::set<int> told;
  for (const model::Finding& finding : dump.findings) {
    if (!finding.pool.empty() && !finding.proven) continue;
    told.insert(finding.thread_ids.begin(), finding.thread_ids.end());
    told.insert(finding.waiting_thread_ids.begin(), finding.waiting_thread_ids.end());
  }
  const std::size_t in_findings = told.size();
  const model::Thread* crashed =
      snapshot.crash ? model::thread_with_id(snapshot, snapshot.crash->thread_id) : nullptr;
  if (crashed != nullptr && !has_edge(*crashed) && !should_be_short(*crashed)) told.insert(crashed->id);
  // A holder is told of with its waiters.
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.idle == false && should_be_short(thread) && thread.wait->owner_id != 0) {
      const model::Thread* holder = model::owner_of(snapshot, thread);
      if (holder != nullptr && !has_edge(*holder)) told.insert(holder->id);
    }
  }

  Crowd idle;
  std::map<std::pair<Doing, std::string>, Crowd> by_place;
  for (const model::Thread& thread : snapshot.threads) {
    if (told.contains(thread.id) || thread.kernel_state == model::KernelState::zombie ||
        model::is_observer_at_rest(snapshot, thread))
      continue;
    const Doing doing = doing_of(snapshot, thread);
    (thread.idle == true ? idle : by_place[{doing, crowd_key(snapshot, doing, thread)}]).push_back(&thread);
  }
  std::vector<std::pair<Doing, Crowd>> crowds;
  crowds.reserve(by_place.size());
  for (auto& [key, crowd] : by_place) crowds.emplace_back(key.first, std::move(crowd));
  std::ranges::stable_sort(crowds, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second.size() > b.second.size();
  });

  std::vector<model::Highlight> last;
  if (snapshot.thread_growth) last.push_back({growth_text(snapshot) + '.'});
  if (const std::string tool = other_tool_text(snapshot); !tool.empty()) last.push_back({tool + '.'});
  if (!idle.empty()) {
    last.push_back({model::count_text(idle.size(), "thread") + (idle.size() == 1 ? " is" : " are") +
                        " idle: " + names_text(idle, true) + '.',
                    ids_of(idle)});
  }

  std::vector<model::Highlight> lines;
  const std::size_t room = most_lines - last.size() - (crashed != nullptr ? 1 : 0);
  Crowd others;
  for (const auto& [doing, crowd] : crowds) {
    if (crowds.size() > room && lines.size() + 1 == room) {
      others.insert(others.end(), crowd.begin(), crowd.end());
    } else if (doing == Doing::unknown) {
      const char* state = snapshot.frozen              ? "frozen"
                          : is_stopped(*crowd.front()) ? "stopped"
                                                       : "asleep, and could not be read";
      lines.push_back({subject_text(crowd, "is ", "are ") + state + '.', ids_of(crowd)});
    } else {
      lines.push_back({crowd_text(snapshot, doing, crowd) + '.', ids_of(crowd)});
    }
  }
  if (!others.empty())
    lines.push_back(
        {subject_text(others, "is", "are") + " at work or waiting in other places.", ids_of(others)});
  lines.insert(lines.end(), last.begin(), last.end());
  if (crashed != nullptr) lines.insert(lines.begin(), {crash_summary(snapshot, *crashed), {crashed->id}});
  if (lines.empty())
    lines.push_back({in_findings > 0 ? "Every thread is in the findings." : "There are no threads to show."});
  return lines;
}

}  // namespace threadvitals::diagnose
