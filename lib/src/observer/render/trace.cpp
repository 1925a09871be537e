#include "observer/render/trace.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "observer/classify/frames.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/observation.hpp"

namespace threadvitals::render {
namespace {

using Details = std::vector<std::pair<std::string_view, std::string>>;
using Counts = std::initializer_list<std::pair<std::string_view, std::uint64_t>>;
using Microseconds = std::int64_t;

Microseconds microseconds_of(model::Time time) {
  return std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch()).count();
}

/// Bounded, since a stored file may hold any number.
Microseconds microseconds_of(double seconds) {
  return static_cast<Microseconds>(std::clamp(seconds, 0.0, 1e9) * 1e6);
}

std::string doing_text(const model::Activity& activity) {
  if (model::is_stopped(activity.kernel_state)) return "stopped";
  if (activity.idle) return "idle";
  if (!activity.wait_kind) return activity.state == model::ThreadState::runnable ? "running" : "asleep";
  const std::string kind = model::spelled(*activity.wait_kind, model::wait_kind_names);
  if (model::is_lock(*activity.wait_kind))
    return "waits for " + (activity.lock_name.empty() ? "a lock" : activity.lock_name);
  const bool named_by_call = !activity.system_call.empty() && activity.system_call != "futex";
  return "in " + (named_by_call ? activity.system_call : kind + " wait");
}

/// The slices that one observation stacks up on a track, top row first.
struct Rows {
  std::vector<std::string> names;
  /// Of the top row.
  Details details;
};

Rows rows_of(const Observation& seen, const std::map<int, std::string>& thread_names,
             std::size_t most_frames) {
  const model::Activity& activity = seen.activity;
  Rows rows;
  for (const model::Frame& frame : seen.frames) {
    if (rows.names.size() == most_frames) break;
    if (classify::is_application_frame(seen.process, frame))
      rows.names.push_back(classify::application_name(seen.process, frame));
  }
  if (rows.names.empty() && !seen.frames.empty())
    rows.names.push_back(model::frame_text(seen.process, seen.frames.front()));
  rows.names.push_back(doing_text(activity));
  std::reverse(rows.names.begin(), rows.names.end());

  rows.details.emplace_back("state", model::spelled(activity.state, model::thread_state_names));
  if (!activity.pool.empty()) rows.details.emplace_back("pool", activity.pool);
  if (activity.task) rows.details.emplace_back("task", *activity.task);
  if (!activity.resource.empty()) rows.details.emplace_back("resource", activity.resource);
  if (activity.owner_id != 0) {
    const auto name = thread_names.find(activity.owner_id);
    rows.details.emplace_back(
        "waitsForThread", model::thread_text({.id = activity.owner_id,
                                              .name = name != thread_names.end() ? name->second : "thread"}));
  }
  return rows;
}

/// One thread's slices. A row that two touching spans share, with all above it, is one slice.
class Track {
 public:
  struct Slice {
    std::string name;
    Microseconds start = 0;
    Microseconds end = 0;
    /// Empty below the top row.
    Details details;
  };

  /// In order of time.
  void add(const Rows& rows, Microseconds start, Microseconds end) {
    // Slices of one track may only nest, also if the clock was set back.
    start = std::max(start, end_);
    if (end <= start) return;
    std::size_t shared = 0;
    if (start == end_ && !open_.empty() && slices_[open_.front()].details == rows.details) {
      while (shared < std::min(open_.size(), rows.names.size()) &&
             slices_[open_[shared]].name == rows.names[shared])
        ++shared;
    }
    open_.resize(shared);
    for (std::size_t row = shared; row < rows.names.size(); ++row) {
      open_.push_back(slices_.size());
      slices_.push_back({rows.names[row], start, end, row == 0 ? rows.details : Details()});
    }
    for (const std::size_t index : open_) slices_[index].end = end;
    end_ = end;
  }

  /// Each before those that it encloses, which is all that orders slices of the same start and length.
  const std::vector<Slice>& slices() const { return slices_; }

 private:
  std::vector<Slice> slices_;
  /// The slices that reach `end_`, top row first.
  std::vector<std::size_t> open_;
  Microseconds end_ = 0;
};

class TraceWriter {
 public:
  /// A long trace of many threads gets shallower stacks, to stay within tens of megabytes.
  TraceWriter(std::size_t spans, const base::TextSink& sink) : json_(sink) {
    constexpr std::size_t most_slices = 200'000, deepest = 64;
    most_frames_ = std::clamp<std::size_t>(most_slices / std::max<std::size_t>(spans, 1), 1, deepest);
    if (most_frames_ < deepest) {
      notes_.insert("The trace is long, so each stack is cut to " +
                    model::count_text(most_frames_, "innermost frame") + '.');
    }
  }

  std::size_t most_frames() const { return most_frames_; }

  std::string document(const auto& add_events) {
    json_.object([&] {
      json_.key("traceEvents").array(add_events);
      json_.key("otherData").object([&] {
        json_.key("notes").array(notes_, [&](const std::string& note) { json_.value(note); });
      });
    });
    json_.line_break();
    return json_.finish();
  }

  void begin_process(const model::Snapshot& process) {
    pid_ = process.pid;
    notes_.insert(process.notes.begin(), process.notes.end());
    add("M", "process_name", 0, pid_, [&] {
      json_.key("args").object_of(Details{{"name", process.process}});
    });
  }

  void add_thread(int id, const std::string& name, const Track& track) {
    add("M", "thread_name", 0, id, [&] { json_.key("args").object_of(Details{{"name", name}}); });
    for (const Track::Slice& slice : track.slices()) {
      add("X", slice.name, slice.start, id, [&] {
        json_.member("cat", slice.details.empty() ? "frame" : "state");
        json_.member("dur", slice.end - slice.start);
        if (!slice.details.empty()) json_.key("args").object_of(slice.details);
      });
    }
  }

  void add_pool(const std::string& pool, model::Time time, Counts counts) {
    add("C", "pool " + pool, microseconds_of(time), pid_, [&] {
      json_.member("cat", "pool");
      json_.key("args").object_of(counts);
    });
  }

  /// As an asynchronous slice, since these may overlap.
  void add_episode(const std::string& summary, model::Time start, model::Time end) {
    const auto more = [this, id = ++episodes_] {
      json_.member("cat", "episode");
      json_.member("id", id);
    };
    add("b", summary, microseconds_of(start), pid_, more);
    add("e", summary, microseconds_of(std::max(start, end)), pid_, more);
  }

  void add_finding(const model::Finding& finding, model::Time time) {
    add("i", model::name_of(finding.kind), microseconds_of(time), pid_, [&] {
      json_.member("cat", "finding");
      json_.member("s", "p");
      json_.key("args").object_of(Details{{"summary", finding.summary}});
    });
  }

 private:
  void add(const char* phase, std::string_view name, Microseconds time, int thread, const auto& write_more) {
    json_.object([&] {
      json_.member("ph", phase);
      json_.member("name", name);
      json_.member("pid", pid_);
      json_.member("tid", thread);
      json_.member("ts", time);
      write_more();
    });
  }

  base::JsonWriter json_;
  std::set<std::string> notes_;
  std::size_t most_frames_ = 0;
  int pid_ = 0;
  int episodes_ = 0;
};

void add_threads_of(TraceWriter& writer, Samples dumps) {
  constexpr Microseconds instant = 1000;
  std::map<int, std::string> names;
  for (const model::Dump& dump : dumps) {
    for (const model::Thread& thread : dump.snapshot.threads) names[thread.id] = thread.name;
  }
  const Microseconds interval = microseconds_of(mean_interval_seconds(dumps));
  std::map<int, Track> tracks;
  for (std::size_t i = 0; i < dumps.size(); ++i) {
    const model::Snapshot& snapshot = dumps[i].snapshot;
    const Microseconds time = microseconds_of(snapshot.time);
    const Microseconds end = i + 1 < dumps.size() ? microseconds_of(dumps[i + 1].snapshot.time)
                                                  : time + std::max(interval, instant);
    for (const model::Thread& thread : snapshot.threads) {
      const Microseconds before = dumps.size() == 1 ? microseconds_of(model::seconds_asleep(thread)) : 0;
      tracks[thread.id].add(rows_of(observation_of(snapshot, thread), names, writer.most_frames()),
                            time - before, end);
    }
  }
  for (const auto& [id, track] : tracks) writer.add_thread(id, names[id], track);
}

void add_history(TraceWriter& writer, const model::History& history) {
  std::map<int, std::string> names;
  for (const model::ThreadHistory& thread : history.threads) names[thread.id] = thread.name;
  writer.begin_process(history.process);
  for (const model::ThreadHistory& thread : history.threads) {
    std::map<std::size_t, Rows> by_activity;
    Track track;
    for (const model::Span& span : thread.spans) {
      const auto [rows, added] = by_activity.try_emplace(span.activity);
      if (added) rows->second = rows_of(observation_of(history, span.activity), names, writer.most_frames());
      track.add(rows->second, microseconds_of(span.start), microseconds_of(span.end));
    }
    writer.add_thread(thread.id, thread.name, track);
  }
  for (const model::PoolHistory& pool : history.pools) {
    for (const model::PoolSample& sample : pool.samples) {
      writer.add_pool(pool.pool, sample.time,
                      {{"active", sample.active},
                       {"queued", sample.queued},
                       {"completed", sample.completions},
                       {"rejected", sample.rejections}});
    }
  }
  for (const model::Episode& episode : history.episodes)
    writer.add_episode(episode.summary, episode.start, episode.end);
}

void add_processes(TraceWriter& writer, std::span<const Samples> processes) {
  for (const Samples dumps : processes) {
    if (dumps.empty()) continue;
    writer.begin_process(dumps.back().snapshot);
    add_threads_of(writer, dumps);
    std::set<std::tuple<model::Kind, std::string, int>> marked;
    for (const model::Dump& dump : dumps) {
      for (const model::Pool& pool : dump.snapshot.pools)
        writer.add_pool(pool.name, dump.snapshot.time, {{"active", pool.active}, {"queued", pool.queued}});
      for (const model::Finding& finding : dump.findings) {
        const int thread = finding.thread_ids.empty() ? 0 : finding.thread_ids.front();
        if (marked.emplace(finding.kind, finding.pool, thread).second)
          writer.add_finding(finding, dump.snapshot.time);
      }
    }
  }
}

}  // namespace

std::string trace(const model::History& history, const base::TextSink& sink) {
  std::size_t spans = 0;
  for (const model::ThreadHistory& thread : history.threads) spans += thread.spans.size();
  TraceWriter writer(spans, sink);
  return writer.document([&] { add_history(writer, history); });
}

std::string trace(std::span<const Samples> processes, const base::TextSink& sink) {
  std::size_t spans = 0;
  for (const Samples dumps : processes) {
    for (const model::Dump& dump : dumps) spans += dump.snapshot.threads.size();
  }
  TraceWriter writer(spans, sink);
  return writer.document([&] { add_processes(writer, processes); });
}

}  // namespace threadvitals::render
