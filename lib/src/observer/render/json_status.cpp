// The documents that are only served, and never read back.
#include <numeric>

#include "observer/render/json.hpp"
#include "observer/render/json_output.hpp"
#include "observer/render/json_schema.hpp"

namespace threadvitals::render {
namespace schema {

void members(Output& out, const model::ThreadGroup& group) {
  out("name", group.name);
  out("running", group.running);
  out("sleeping", group.sleeping);
  out("uninterruptible", group.uninterruptible);
  out("stopped", group.stopped);
  out("cpuSeconds", group.cpu_seconds);
  out("runqueueWaitSeconds", group.runqueue_wait_seconds);
}

void members(Output& out, const model::Exit& exit) {
  out("pid", exit.pid);
  out("time", exit.time);
  if (exit.signal) out("signalName", model::signal_text(*exit.signal));
}

void members(Output& out, const model::Identity& identity) {
  out.if_set("unit", identity.unit);
  out.if_set("namespace", identity.pod_namespace);
  out.if_set("pod", identity.pod);
  out.if_set("container", identity.container);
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
  out("listeners", status.listeners);
  out.if_set("origin", status.identity);
  out.if_set("exit", status.exit);
}

}  // namespace schema

namespace {

using Statuses = std::span<const model::ProcessStatus>;

void write_pools(schema::Output& out, Statuses processes, model::Time now) {
  out("time", now);
  out.key("pools").array(processes, [&](const model::ProcessStatus& status) {
    for (const model::Pool& pool : status.pools) {
      out.object([&] {
        out("process", status.process);
        members(out, pool, now);
      });
    }
  });
}

void write_life_cycle(schema::Output& out, const model::ProcessStatus& status,
                      const model::Finding& finding) {
  const model::FindingId id = model::id_of(finding);
  out.if_set("causeId", id.cause.id);
  if (const auto held = status.held_since.find(id); held != status.held_since.end())
    out("since", held->second);
  if (finding.time != model::Time()) out("time", finding.time);
}

void write_findings(schema::Output& out, Statuses processes, bool with_life_cycle) {
  out.key("findings");
  out.array(processes, [&](const model::ProcessStatus& status) {
    for (const model::Finding& finding : status.findings) {
      out.object([&] {
        out("process", status.process);
        members(out, finding);
        if (with_life_cycle) write_life_cycle(out, status, finding);
      });
    }
  });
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
  return schema::document({}, [&](schema::Output& out) { write_findings(out, processes, false); });
}

std::string status_json(Statuses processes, model::Time now, std::uint64_t unwatched) {
  return schema::document({}, [&](schema::Output& out) {
    out("version", THREADVITALS_VERSION);
    out("processes", processes);
    out.if_set("unwatched", unwatched);
    write_findings(out, processes, true);
    write_pools(out, processes, now);
  });
}

}  // namespace threadvitals::render
