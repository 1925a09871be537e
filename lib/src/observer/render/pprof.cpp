#include "observer/render/pprof.hpp"

#include <algorithm>
#include <cmath>

#include "observer/classify/role.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/observation.hpp"
#include "observer/render/pprof_writer.hpp"

namespace threadvitals::render {
namespace {

std::int64_t whole_nanoseconds(double seconds) { return std::llround(std::clamp(seconds * 1e9, 0.0, 9e18)); }

PprofWriter::Header wall_time_header(model::Time start, double seconds, double interval_seconds) {
  return {.sample_types = {{"samples", "count"}, {"time", "nanoseconds"}},
          .period_type = {"wallclock", "nanoseconds"},
          .period = whole_nanoseconds(interval_seconds),
          .time = start,
          .duration_nanoseconds = whole_nanoseconds(seconds)};
}

PprofWriter::Sample wall_time_sample(const Observation& seen, const std::string& group, double samples,
                                     double seconds) {
  const model::Activity& activity = seen.activity;
  return {.frames = seen.frames,
          .roots = {missing_frames_text(seen), '[' + group + ']'},
          .labels = {{"pool", activity.pool},
                     {"state",
                      activity.idle ? "IDLE" : model::spelled(activity.state, model::thread_state_names)}},
          .values = {samples, seconds * 1e9}};
}

}  // namespace

std::string pprof(const model::History& history) {
  PprofWriter writer;
  for (const auto& [group, activity, seconds] : times_by_group(history)) {
    const auto samples = static_cast<double>(samples_in(seconds, history));
    writer.add(history.process, wall_time_sample(observation_of(history, activity), group, samples, seconds));
  }
  PprofWriter::Header header = wall_time_header(
      history.since, model::seconds_between(history.since, history.until), history.interval_seconds);
  header.comments = history.process.notes;
  return writer.finish(header);
}

std::string pprof(std::span<const Samples> processes) {
  PprofWriter writer;
  std::optional<model::Time> start;
  double longest = 0, period = 0;
  std::vector<std::string> notes;
  for (const Samples dumps : processes) {
    const double interval = mean_interval_seconds(dumps);
    longest = std::max(longest, interval * static_cast<double>(dumps.size()));
    period = std::max(period, interval);
    for (const model::Dump& dump : dumps) {
      const model::Snapshot& snapshot = dump.snapshot;
      start = std::min(start.value_or(snapshot.time), snapshot.time);
      for (const model::Thread& thread : snapshot.threads) {
        PprofWriter::Sample sample =
            wall_time_sample(observation_of(snapshot, thread), classify::group_of(thread), 1, interval);
        if (processes.size() > 1) sample.roots.push_back("[process " + snapshot.process + ']');
        writer.add(snapshot, sample);
      }
      for (const std::string& note : snapshot.notes) {
        if (std::count(notes.begin(), notes.end(), note) == 0) notes.push_back(note);
      }
    }
  }
  PprofWriter::Header header = wall_time_header(start.value_or(model::Time()), longest, period);
  if (period == 0) {
    header.period_type = {"threads", "count"};
    header.period = 1;
    header.sample_types = {header.period_type};
  }
  header.comments = std::move(notes);
  return writer.finish(header);
}

std::string pprof(const model::Contention& contention) {
  PprofWriter writer;
  for (const auto& [stack, contentions, seconds] : contention.holders) {
    const char* missing = stack.frames.empty() ? "[holder's stack unknown]"
                          : stack.complete     ? ""
                                               : "[incomplete]";
    writer.add(contention.process, {.frames = stack.frames,
                                    .roots = {missing},
                                    .values = {static_cast<double>(contentions), seconds * 1e9}});
  }
  // As in Go, it bears the time at which it was read, which is where a store files it.
  return writer.finish({.sample_types = {{"contentions", "count"}, {"delay", "nanoseconds"}},
                        .period_type = {"contentions", "count"},
                        .period = 1,
                        .time = contention.until,
                        .comments = contention.process.notes});
}

}  // namespace threadvitals::render
