#include "observer/render/format.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/folded.hpp"
#include "observer/render/json.hpp"
#include "observer/render/jstack.hpp"
#include "observer/render/pprof.hpp"
#include "observer/render/printable.hpp"
#include "observer/render/text.hpp"
#include "observer/render/trace.hpp"

namespace threadvitals::render {

Format format_named(std::string_view name) {
  if (name == "text") return Format::text;
  if (name == "jstack") return Format::jstack;
  if (name == "json") return Format::json;
  if (name == "folded") return Format::folded;
  if (name == "pprof") return Format::pprof;
  if (name == "trace") return Format::trace;
  throw std::invalid_argument("there is no format '" + printable(name) +
                              "': choose text, jstack, json, folded, pprof or trace");
}

std::string_view media_type(Format format) {
  if (format == Format::pprof) return "application/octet-stream";
  return format == Format::json || format == Format::trace ? "application/json" : "text/plain; charset=utf-8";
}

std::string dump(const model::Dump& dump, Format format, Style style) {
  if (is_one_document(format)) return samples({&dump, 1}, format);
  if (format == Format::jstack) return jstack(dump);
  if (format == Format::json) return json(dump);
  if (format == Format::folded) return folded({&dump, 1});
  return text(dump, style);
}

std::string incident(const model::Incident& incident, Format format, Style style) {
  if (format == Format::json) return json(incident);
  if (format == Format::text) return text(incident, style);
  if (incident.lead_up && !incident.lead_up->threads.empty() && is_one_document(format)) {
    model::History history = *incident.lead_up;
    history.pools = incident.history;
    return format == Format::pprof ? pprof(history) : trace(history);
  }
  return dump(incident.dump, format, style);
}

std::string samples(std::span<const model::Dump> dumps, Format format, Style style) {
  if (is_one_document(format)) return processes({&dumps, 1}, format);
  if (format == Format::folded) return folded(dumps);
  if (format == Format::text && dumps.size() > 1) return text_profile(dumps, style);
  if (dumps.size() == 1) return dump(dumps.front(), format, style);
  std::string all;
  for (const model::Dump& one : dumps) {
    if (format == Format::jstack && !all.empty()) all += '\n';
    all += dump(one, format, style);
  }
  return all;
}

bool has_threads(Samples samples) {
  return std::ranges::any_of(samples, [](const model::Dump& one) { return !one.snapshot.threads.empty(); });
}

double mean_interval_seconds(Samples samples) {
  if (samples.size() < 2) return 0;
  const double seconds = model::seconds_between(samples.front().snapshot.time, samples.back().snapshot.time);
  return std::max(seconds, 0.0) / static_cast<double>(samples.size() - 1);
}

std::string processes(std::span<const Samples> each, Format format, Style style) {
  if (is_one_document(format) && !each.empty()) return format == Format::pprof ? pprof(each) : trace(each);
  if (each.size() == 1) return samples(each.front(), format, style);
  if (format == Format::text && !each.empty()) return text_of_processes(each, style);
  std::string all;
  for (const Samples& dumps : each) {
    if (!has_threads(dumps)) continue;
    if (format == Format::jstack && !all.empty()) all += '\n';
    all += samples(dumps, format, style);
  }
  return all;
}

void write_processes(std::span<const Samples> each, Format format, Style style,
                     const std::function<void(std::string_view)>& sink) {
  if (format != Format::json)
    return sink(format == Format::trace && !each.empty() ? trace(each, sink)
                                                         : processes(each, format, style));
  for (const Samples dumps : each) {
    if (each.size() > 1 && !has_threads(dumps)) continue;
    for (const model::Dump& one : dumps) json(one, sink);
  }
}

model::Dump only_threads(model::Dump dump, const std::function<bool(const model::Thread&)>& wanted) {
  model::Snapshot& snapshot = dump.snapshot;
  std::set<int> kept, owners;
  for (const model::Thread& thread : snapshot.threads) {
    if (!wanted(thread)) continue;
    kept.insert(thread.id);
    if (thread.wait) owners.insert(thread.wait->owner_id);
  }
  model::Snapshot left_out{.pid = snapshot.pid, .stacks_readable = false};
  for (const model::Thread& thread : snapshot.threads) {
    if (owners.contains(thread.id) && !kept.contains(thread.id))
      left_out.threads.push_back({.id = thread.id, .name = thread.name});
  }
  if (!left_out.threads.empty()) snapshot.others.push_back(std::move(left_out));
  std::erase_if(snapshot.threads, [&](const model::Thread& thread) { return !kept.contains(thread.id); });
  dump.hints.clear();
  std::erase_if(dump.highlights, [&](const model::Highlight& highlight) {
    return std::ranges::none_of(highlight.thread_ids, [&](int id) { return kept.contains(id); });
  });
  return dump;
}

model::Dump only_pool(model::Dump dump, std::string_view pool) {
  model::Snapshot& snapshot = dump.snapshot;
  if (model::pool_named(snapshot, pool) == nullptr) {
    std::string names;
    for (const model::Pool& other : snapshot.pools) names += (names.empty() ? "" : ", ") + other.name;
    throw std::invalid_argument(printable(snapshot.process + " has no pool '" + std::string(pool) +
                                          (names.empty() ? "', nor any other" : "': it has " + names)));
  }
  const model::Pool& wanted = *model::pool_named(snapshot, pool);
  std::set<int> kept;
  for (const model::Thread& worker : snapshot.threads) {
    if (!model::is_worker_of(wanted, worker)) continue;
    const model::Thread* thread = &worker;
    while (thread != nullptr && kept.insert(thread->id).second) thread = model::owner_of(snapshot, *thread);
  }
  std::erase_if(snapshot.threads, [&](const model::Thread& thread) { return !kept.contains(thread.id); });
  std::erase_if(snapshot.pools, [&](const model::Pool& other) { return other.name != pool; });
  std::erase_if(dump.findings, [&](const model::Finding& finding) {
    return finding.pool != pool && std::none_of(finding.thread_ids.begin(), finding.thread_ids.end(),
                                                [&](int id) { return kept.contains(id); });
  });
  dump.hints.clear();
  std::erase_if(dump.highlights, [&](const model::Highlight& highlight) {
    return std::ranges::none_of(highlight.thread_ids, [&](int id) { return kept.contains(id); });
  });
  return dump;
}

}  // namespace threadvitals::render
