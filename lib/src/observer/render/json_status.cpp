// The documents that are only served, and never read back.
#include <numeric>

#include "observer/render/json.hpp"
#include "observer/render/json_output.hpp"
#include "observer/render/json_schema.hpp"

namespace threadvitals::render {
namespace schema {

using Held = decltype(model::ProcessStatus::held_since)::value_type;

void members(Output& out, const model::ThreadGroup& group) {
  out("name", group.name);
  out("running", group.running);
  out("sleeping", group.sleeping);
  out("uninterruptible", group.uninterruptible);
  out("stopped", group.stopped);
  out("cpuSeconds", group.cpu_seconds);
  out("runqueueWaitSeconds", group.runqueue_wait_seconds);
}

void members(Output& out, const Held& held) {
  out("kind", held.first.first);
  out("pool", held.first.second);
  out("since", held.second);
}

void members(Output& out, const model::Exit& exit) {
  out("pid", exit.pid);
  out("time", exit.time);
  if (exit.signal) out("signalName", model::signal_text(*exit.signal));
}

void members(Output& out, const model::ProcessStatus& status) {
  out("name", status.process);
  out("pid", status.pid);
  out("descendants", status.descendants);
  out("stacksReadable", status.stacks_readable);
  out("incidents", std::reduce(status.incidents.begin(), status.incidents.end()));
  out("groups", status.groups);
  out("summary", status.summary);
  out.if_set("summaryTime", status.summary_time);
  out("held", status.held_since);
  out.if_set("exit", status.exit);
}

}  // namespace schema

namespace {

using Statuses = std::span<const model::ProcessStatus>;

/// One array of what all the processes have in `list`, each with its process's name.
void write_merged(schema::Output& out, Statuses processes, auto list, const auto&... context) {
  out.array(processes, [&](const model::ProcessStatus& status) {
    for (const auto& element : status.*list) {
      out.object([&] {
        out("process", status.process);
        members(out, element, context...);
      });
    }
  });
}

void write_pools(schema::Output& out, Statuses processes, model::Time now) {
  out("time", now);
  out.key("pools");
  write_merged(out, processes, &model::ProcessStatus::pools, now);
}

void write_findings(schema::Output& out, Statuses processes) {
  out.key("findings");
  write_merged(out, processes, &model::ProcessStatus::findings);
  if (std::ranges::all_of(processes, &std::string::empty, &model::ProcessStatus::unchecked)) return;
  out.key("unchecked").array(processes, [&](const model::ProcessStatus& status) {
    if (status.unchecked.empty()) return;
    out.object([&] {
      out("process", status.process);
      out("reason", status.unchecked);
    });
  });
}

}  // namespace

std::string incidents_json(std::span<const model::IncidentEntry> incidents) {
  return schema::document({},
                          [&](schema::Output& out) { out("incidents", incidents, schema::EntryIn::list); });
}

std::string pools_json(Statuses processes, model::Time now) {
  return schema::document({}, [&](schema::Output& out) { write_pools(out, processes, now); });
}

std::string findings_json(Statuses processes) {
  return schema::document({}, [&](schema::Output& out) { write_findings(out, processes); });
}

std::string status_json(Statuses processes, model::Time now) {
  return schema::document({}, [&](schema::Output& out) {
    out("version", THREADVITALS_VERSION);
    out("processes", processes);
    write_findings(out, processes);
    write_pools(out, processes, now);
  });
}

}  // namespace threadvitals::render
