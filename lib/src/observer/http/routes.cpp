#include "observer/http/routes.hpp"

#include <algorithm>
#include <chrono>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "observer/base/fields.hpp"
#include "observer/http/history_routes.hpp"
#include "observer/http/page.hpp"
#include "observer/http/parameters.hpp"
#include "observer/http/stack_text_limit.hpp"
#include "observer/model/lookup.hpp"
#include "observer/render/format.hpp"
#include "observer/render/json.hpp"
#include "observer/render/jstack.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::http {
namespace {

constexpr std::string_view incident_prefix = "/incidents/";

Response json_response(std::string body, int status = 200) {
  return {.status = status, .content_type = "application/json", .body = std::move(body)};
}

bool switch_parameter(const Request& request, const std::string& name) {
  const std::string value = parameter(request, name);
  if (std::set<std::string>{"1", "true", "True", "yes", "on"}.contains(value)) return true;
  if (std::set<std::string>{"", "0", "false", "False", "no", "off"}.contains(value)) return false;
  throw std::invalid_argument(name + " must be true or false, not \"" + value + "\".");
}

std::set<model::Kind> checked_kinds(const Request& request) {
  std::set<model::Kind> kinds;
  for (const auto& [key, value] : request.parameters) {
    for (std::string_view rest = value; key == "check" && !rest.empty();) {
      const std::string name(base::take_until(rest, ','));
      if (const auto kind = model::kind_named(name)) {
        kinds.insert(*kind);
        continue;
      }
      std::vector<std::string> choices;
      choices.reserve(model::all_kinds.size());
      for (const model::Kind kind : model::all_kinds) choices.emplace_back(model::name_of(kind));
      throw std::invalid_argument("There is no check \"" + name + "\". Choose from: " + listed(choices) +
                                  '.');
    }
  }
  return kinds;
}

Response health_page(watch::Observer& observer, const Request& request) {
  const std::set<model::Kind> kinds = checked_kinds(request);
  std::vector<model::ProcessStatus> processes = observer.status();
  bool healthy = true;
  for (model::ProcessStatus& process : processes) {
    std::erase_if(process.findings, [&](const model::Finding& finding) {
      return kinds.empty() ? !model::will_not_clear(finding) : !kinds.contains(finding.kind);
    });
    healthy = healthy && process.findings.empty();
    if (request.access.covers(process.owner)) continue;
    for (model::Finding& finding : process.findings) {
      finding.summary = "See /threaddump for the cause";
      finding.chain.clear();
    }
  }
  return json_response(render::findings_json(processes), healthy ? 200 : 503);
}

/// The process that the request names, or else all.
std::vector<model::ProcessStatus> wanted_processes(watch::Observer& observer, const Request& request) {
  const std::string wanted = parameter(request, "process");
  std::vector<model::ProcessStatus> processes = observer.status();
  if (wanted.empty()) return processes;
  std::erase_if(processes, [&](const model::ProcessStatus& status) { return status.process != wanted; });
  return processes;
}

Response no_such_process(watch::Observer& observer, const Request& request) {
  return refusal(404, "No watched process is named \"" + parameter(request, "process") +
                          "\". Running now: " + listed(observer.processes()) + '.');
}

/// Leaves the processes that have the pool, and returns the names of the pools of all.
std::vector<std::string> keep_those_with(const std::string& pool,
                                         std::vector<model::ProcessStatus>& processes) {
  std::set<std::string> pools;
  for (const model::ProcessStatus& status : processes) {
    for (const model::Pool& each : status.pools) pools.insert(each.name);
  }
  std::erase_if(processes, [&](const model::ProcessStatus& status) {
    const auto is_wanted = [&](const model::Pool& each) { return each.name == pool; };
    return std::none_of(status.pools.begin(), status.pools.end(), is_wanted);
  });
  return {pools.begin(), pools.end()};
}

void require_room_for(const model::Dump& dump, StackTextLimit& limit) {
  for (const model::Thread& thread : dump.snapshot.threads) limit.add(thread.frames);
}

Response jstack_response(std::vector<std::shared_ptr<const model::Dump>> dumps, std::string ending = {}) {
  return streamed_response(render::Format::jstack,
                           [dumps = std::move(dumps), ending = std::move(ending)](const auto& sink) {
                             for (const auto& dump : dumps) {
                               if (dump != dumps.front()) sink("\n");
                               sink(render::jstack(*dump, sink));
                             }
                             sink(ending);
                           });
}

/// Nothing if the process has no part in it. An inferred pool is listed in the dump of the service's
/// `target`, wherever its workers are.
std::optional<model::Dump> part_in_pool(const model::Dump& dump, const model::Snapshot& target,
                                        const std::string& name) {
  if (model::pool_named(dump.snapshot, name) != nullptr) return render::only_pool(dump, name);
  const model::Pool* pool = model::pool_named(target, name);
  if (pool == nullptr || std::ranges::none_of(dump.snapshot.threads, [&](const model::Thread& thread) {
        return model::is_worker_of(*pool, thread);
      }))
    return std::nullopt;
  model::Dump part = dump;
  part.snapshot.pools = {*pool};
  part = render::only_pool(std::move(part), name);
  part.snapshot.pools.clear();
  return part;
}

Response thread_dump_page(watch::Observer& observer, const Request& request) {
  const render::Format format = format_of(request);
  const render::Style style{.all = switch_parameter(request, "all")};
  const bool lines = switch_parameter(request, "lines");
  const std::string pool = parameter(request, "pool");

  std::vector<model::ProcessStatus> statuses = wanted_processes(observer, request);
  std::erase_if(statuses, [](const model::ProcessStatus& status) { return !status.is_running(); });
  if (statuses.empty() && !parameter(request, "process").empty()) return no_such_process(observer, request);
  if (statuses.empty()) return refusal(503, "No watched process is running. /incidents may say why.");
  if (!pool.empty()) {
    const std::vector<std::string> pools = keep_those_with(pool, statuses);
    if (statuses.empty())
      return refusal(404, "No pool is named \"" + pool + "\". Pools: " + listed(pools) + '.');
  }
  // Before any capture, so that a stranger cannot have one taken.
  if (!request.access.covers_processes(statuses)) return forbidden(request);

  std::vector<std::string> processes;
  processes.reserve(statuses.size());
  for (const model::ProcessStatus& status : statuses) processes.push_back(status.process);
  if (format == render::Format::json && processes.size() > 1) {
    return refusal(400,
                   "A JSON dump is of one service. Add process=NAME, one of: " + listed(processes) + '.');
  }

  std::vector<std::shared_ptr<const model::Dump>> dumps;
  std::string failures;
  // One that has just exited, or does not answer, must not cost the reader the others.
  const auto note = [&](const std::string& process, const std::string& why) {
    failures += render::printable("No dump of " + process + ": " + why) + '\n';
  };
  for (const std::string& process : processes) {
    try {
      const watch::Observer::Dumps service = observer.dumps(process, lines);
      for (const std::string& why : service.failures) note(process, why);
      for (const auto& dump : service.taken) {
        // It may have run a set-user-id program meanwhile, or another process may have taken its name.
        if (!request.access.covers(dump->snapshot.owner)) return forbidden(request);
        if (pool.empty()) {
          dumps.push_back(dump);
        } else if (auto part = part_in_pool(*dump, service.taken.front()->snapshot, pool)) {
          dumps.push_back(std::make_shared<const model::Dump>(std::move(*part)));
        }
      }
    } catch (const std::exception& error) {
      note(process, error.what());
    }
  }
  if (dumps.empty())
    return failures.empty() ? refusal(404, "The pool \"" + pool + "\" has ended.") : refusal(500, failures);
  if ((render::is_one_document(format) || format == render::Format::json) && !failures.empty()) {
    auto noted = std::make_shared<model::Dump>(*dumps.front());
    noted->snapshot.notes.push_back(std::exchange(failures, ""));
    dumps.front() = std::move(noted);
  }
  if (format == render::Format::json) {
    return streamed_response(format, [dumps](const auto& sink) {
      for (const auto& dump : dumps) render::json(*dump, sink);
    });
  }
  if (format == render::Format::jstack) return jstack_response(std::move(dumps), failures);
  StackTextLimit limit(format, style);
  for (const auto& dump : dumps) require_room_for(*dump, limit);
  std::vector<render::Samples> samples;
  samples.reserve(dumps.size());
  for (const auto& dump : dumps) samples.emplace_back(dump.get(), 1);
  std::string body = render::processes(samples, format, style);
  // People must see what is missing before the findings, and tools need their own first line.
  body.insert(format == render::Format::text ? 0 : body.size(), failures);
  return formatted_response(format, std::move(body));
}

Response incident_page(watch::Observer& observer, const Request& request) {
  const render::Format format = format_of(request);
  const render::Style style{.all = switch_parameter(request, "all")};
  const std::string id = request.path.substr(incident_prefix.size());
  const auto incident = observer.incident(id);
  if (!incident)
    return refusal(404, "There is no incident \"" + id + "\". /incidents lists those that are kept.");
  if (!request.access.covers(incident->entry.owner)) return forbidden(request);
  // An alert's link opens the page in a browser. The address is relative, for a proxy that adds a prefix.
  if (request.parameters.empty() && request.accept.starts_with("text/html") &&
      request.access.covers_processes(observer.status()))
    return {.status = 303, .headers = {{"Location", "../#incidents/" + incident->entry.id}}};
  if (format == render::Format::json)
    return streamed_response(format, [incident](const auto& sink) { render::json(*incident, sink); });
  if (format == render::Format::jstack)
    return jstack_response({std::shared_ptr<const model::Dump>(incident, &incident->dump)});
  StackTextLimit limit(format, style);
  require_room_for(incident->dump, limit);
  return formatted_response(format, render::incident(*incident, format, style));
}

Response metrics_page(watch::Observer& observer, const Request&) {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = observer.metrics()};
}

Response pools_page(watch::Observer& observer, const Request& request) {
  const std::vector<model::ProcessStatus> processes = wanted_processes(observer, request);
  if (processes.empty() && !parameter(request, "process").empty()) return no_such_process(observer, request);
  if (!request.access.covers_processes(processes)) return forbidden(request);
  return json_response(render::pools_json(processes, std::chrono::system_clock::now()));
}

Response incidents_page(watch::Observer& observer, const Request& request) {
  const std::vector<model::ProcessStatus> processes = wanted_processes(observer, request);
  if (!request.access.covers_processes(processes)) return forbidden(request);
  std::vector<model::IncidentEntry> entries = observer.incidents();
  // What other users' past services left in the folder must not cost a user the list of their own.
  std::erase_if(entries, [&](const model::IncidentEntry& entry) {
    return !processes.empty() && !request.access.covers(entry.owner) &&
           std::ranges::count(processes, entry.process, &model::ProcessStatus::process) == 0;
  });
  if (const std::string wanted = parameter(request, "process"); !wanted.empty()) {
    std::erase_if(entries, [&](const model::IncidentEntry& entry) { return entry.process != wanted; });
    if (entries.empty() && processes.empty()) return no_such_process(observer, request);
  }
  if (!request.access.covers_incidents(entries)) return forbidden(request);
  return json_response(render::incidents_json(entries));
}

}  // namespace

std::vector<Route> routes_of(watch::Observer& observer) {
  const auto observing = [&observer](Page page) { return answer_by(page, observer); };
  std::vector<Route> routes{
      {.path = "/metrics", .answer = observing(metrics_page)},
      {.path = "/health", .answer = observing(health_page)},
      {.path = "/-/healthy", .answer = [](const Request&) { return plain_response(200, "Healthy."); }},
      {.path = "/threaddump",
       .diagnostic = true,
       .checks_owners = true,
       .slow = true,
       .answer = observing(thread_dump_page)},
      {.path = "/pools", .diagnostic = true, .checks_owners = true, .answer = observing(pools_page)},
      {.path = "/incidents",
       .diagnostic = true,
       .checks_owners = true,
       .slow = true,
       .answer = observing(incidents_page)},
      {.path = std::string(incident_prefix) + '*',
       .diagnostic = true,
       .checks_owners = true,
       .slow = true,
       .answer = observing(incident_page)},
  };
  for (Route& route : history_routes(observer)) routes.push_back(std::move(route));
  for (Route& route : page_routes(observer)) routes.push_back(std::move(route));
  return routes;
}

}  // namespace threadvitals::http
