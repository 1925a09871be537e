#include "observer/wording/threads.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "observer/classify/role.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::wording {
namespace {

std::string function_text(const char* lead, const classify::Location& location) {
  if (location.function.empty()) return {};
  return lead + location.function +
         (location.library_function.empty() ? "" : " (via " + location.library_function + ')');
}

std::string under_text(const classify::Location& location) {
  return function_text(" under ", location) + (location.during.empty() ? "" : " during " + location.during);
}

/// From the system call, since a stripped libc has no names for many of its frames.
std::string call_text(const classify::Place& place) {
  if (!place.location.call.empty()) return place.location.call;
  if (place.wait_kind == model::WaitKind::lock) return "a wait for a lock";
  if (place.wait_kind == model::WaitKind::join) return "a join";
  if (place.wait_kind == model::WaitKind::future) return "a wait for a future";
  if (place.wait_kind == model::WaitKind::condition)
    return place.timed ? "a timed condition wait" : "a condition wait";
  if (place.timed) return "a sleep";
  return place.system_call.empty() ? "the kernel" : place.system_call;
}

}  // namespace

std::string location_text(const classify::Location& location) {
  return (location.call.empty() ? "" : " in " + location.call) + under_text(location);
}

std::string location_text(const model::Snapshot& snapshot, const model::Thread& thread) {
  return location_text(classify::location_of(snapshot, thread));
}

std::string location_text(const model::Snapshot& snapshot, Threads threads) {
  constexpr std::size_t most_named = 3;
  std::set<classify::Location> seen;
  std::string text;
  bool is_partial = false;
  for (const model::Thread* thread : threads) {
    const auto [location, is_new] = seen.insert(classify::location_of(snapshot, *thread));
    if (!is_new) continue;
    const std::string one = location_text(*location);
    if (one.empty() || seen.size() > most_named) {
      is_partial = true;
    } else {
      text += (text.empty() ? "" : " or") + one;
    }
  }
  return is_partial && !text.empty() ? text + " or elsewhere" : text;
}

std::string place_text(const classify::Place& place) {
  using enum classify::Place::State;
  if (place.state == on_cpu || place.state == waiting_for_cpu)
    return (place.state == on_cpu ? "on a CPU" : "waiting for a CPU") + function_text(" in ", place.location);
  const std::string under = under_text(place.location);
  if (place.state == in_wait) return "in " + call_text(place) + under;
  if (place.state == uninterruptible) return "in an uninterruptible sleep" + under;
  return (place.state == stopped ? "stopped" : place.state == frozen ? "frozen" : "asleep") + under;
}

std::string callers_text(const model::Snapshot& snapshot, Threads threads) {
  constexpr std::size_t fewest = 3, longest = 220;
  std::vector<std::string> shared = classify::callers_of(snapshot, *threads.front());
  const model::Thread* previous = threads.front();
  for (const model::Thread* thread : threads) {
    if (shared.size() < fewest) return {};
    const auto& frames = std::exchange(previous, thread)->frames;
    if (std::ranges::equal(frames, thread->frames, {}, &model::Frame::function, &model::Frame::function))
      continue;
    shared.erase(std::ranges::mismatch(shared, classify::callers_of(snapshot, *thread)).in1, shared.end());
  }
  std::string text;
  for (const std::string& name : shared) {
    if (shared.size() < fewest || text.size() + name.size() > longest) break;
    text += (text.empty() ? ", called from " : " < ") + name;
  }
  return text;
}

std::string resources_text(Threads threads) {
  constexpr std::size_t most = 4;
  std::set<std::string> resources;
  for (const model::Thread* thread : threads) {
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

std::string uninterruptible_text(Threads threads) {
  const auto function_of = [](const model::Thread* thread) {
    return thread->wait ? thread->wait->kernel_function : "";
  };
  const std::string function = function_of(threads.front());
  const bool is_shared =
      !function.empty() && std::cmp_equal(std::ranges::count(threads, function, function_of), threads.size());
  return ", in an uninterruptible sleep" + (is_shared ? " in " + function : "");
}

std::string names_text(Threads threads, bool with_counts) {
  constexpr std::size_t most_names = 6;
  std::map<std::string, std::size_t> counts;
  for (const model::Thread* thread : threads) ++counts[classify::group_of(*thread)];
  std::vector<std::pair<std::string, std::size_t>> names(counts.begin(), counts.end());
  std::ranges::stable_sort(names, std::greater(), &std::pair<std::string, std::size_t>::second);
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most_names); ++i) {
    text += (i == 0 ? "" : ", ") + names[i].first +
            (with_counts ? " (" + std::to_string(names[i].second) + ')' : "");
  }
  return names.size() > most_names
             ? text + ", and " + model::count_text(names.size() - most_names, "more name")
             : text;
}

std::string subject_text(Threads threads, const char* one, const char* many) {
  if (threads.size() == 1) return model::thread_text(*threads.front()) + ' ' + one;
  return std::to_string(threads.size()) + " threads (" + names_text(threads, false) + ") " + many;
}

std::string time_waited_text(Threads threads, const std::function<double(const model::Thread&)>& seconds_of) {
  const auto [least, most] =
      std::ranges::minmax(threads, {}, [&](const model::Thread* one) { return seconds_of(*one); });
  if (seconds_of(*most) < 1) return {};
  // Without the scheduler's own record, a time is only what watching has shown.
  if (!most->wait_seconds && seconds_of(*least) >= 1)
    return "at least " + model::duration_text(seconds_of(*least));
  return (threads.size() > 1 ? "up to " : "") + model::duration_text(seconds_of(*most));
}

}  // namespace threadvitals::wording
