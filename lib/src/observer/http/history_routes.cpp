#include "observer/http/history_routes.hpp"

#include <algorithm>
#include <set>

#include "observer/base/fields.hpp"
#include "observer/base/moment.hpp"
#include "observer/http/parameters.hpp"
#include "observer/http/stack_text_limit.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/folded.hpp"
#include "observer/render/history_text.hpp"
#include "observer/render/json.hpp"
#include "observer/render/pprof.hpp"
#include "observer/render/trace.hpp"

namespace threadvitals::http {
namespace {

/// The histories that a request is about, or else why it is refused.
struct Chosen {
  std::vector<watch::Observer::NamedHistory> histories;
  std::optional<Response> refused;
};

Chosen choose_histories(watch::Observer& observer, const Request& request, bool only_one) {
  const auto refuse = [](int status, const std::string& why) {
    return Chosen{.refused = refusal(status, why)};
  };
  if (observer.history_length().count() == 0) {
    return refuse(404,
                  "The history is turned off. To keep one, set --history for the agent, or "
                  "THREADVITALS_HISTORY for a Monitor, to a time such as 15m.");
  }
  std::vector<watch::Observer::NamedHistory> histories = observer.histories();
  std::vector<std::string> names;
  names.reserve(histories.size());
  for (const auto& one : histories) names.push_back(one.process);

  if (const std::string wanted = parameter(request, "process"); !wanted.empty()) {
    std::erase_if(histories, [&](const auto& one) { return one.process != wanted; });
    if (histories.empty())
      return refuse(404, "No watched process is named \"" + wanted + "\". There are: " + listed(names) + '.');
  }
  if (histories.empty()) return refuse(503, "No watched process has run yet. /incidents may say why.");

  if (const std::string pool = parameter(request, "pool"); !pool.empty()) {
    std::set<std::string> pools;
    std::erase_if(histories, [&](const auto& one) {
      const std::vector<std::string> its = one.store->pool_names();
      pools.insert(its.begin(), its.end());
      return std::ranges::count(its, pool) == 0;
    });
    if (histories.empty())
      return refuse(
          404, "No pool is named \"" + pool + "\". Pools: " + listed({pools.begin(), pools.end()}) + '.');
  }
  // Of a name whose process has gone, a profile is wanted only if that is asked for.
  if (only_one && std::ranges::count(histories, true, &watch::Observer::NamedHistory::lives) == 1)
    std::erase_if(histories, [](const auto& one) { return !one.lives; });
  for (const auto& one : histories) {
    if (!request.access.covers(one.owner)) return {.refused = forbidden(request)};
  }
  if (only_one && histories.size() > 1)
    return refuse(400, "This format is of one process. Add process=NAME, one of: " + listed(names) + '.');
  return {std::move(histories)};
}

/// The store's owner is that of its samples, which the process may no longer have, or not yet.
bool may_see(const Request& request, const model::Snapshot& process, bool has_samples) {
  return !has_samples || request.access.covers(process.owner);
}

Response history_response(const Chosen& chosen, const Request& request, history::Query query,
                          render::Format format) {
  query.pool = parameter(request, "pool");
  query.with_threads = format != render::Format::text;
  std::vector<model::History> histories;
  for (const auto& one : chosen.histories) {
    model::History& history = histories.emplace_back(one.store->read(query));
    if (!may_see(request, history.process, history.since < history.until)) return forbidden(request);
    if (!one.lives) history.process.notes.emplace_back("The process has ended, or is no longer watched.");
  }
  model::History& first = histories.front();
  StackTextLimit limit(format, {});
  for (const model::Stack& stack : first.stacks) limit.add(stack.frames);
  switch (format) {
    case render::Format::json:
      return streamed_response(
          format, [history = std::move(first)](const auto& sink) { render::json(history, sink); });
    case render::Format::folded:
      return formatted_response(format, render::folded(first));
    case render::Format::pprof:
      return formatted_response(format, render::pprof(first));
    case render::Format::trace:
      return streamed_response(
          format, [history = std::move(first)](const auto& sink) { render::trace(history, sink); });
    default:
      return formatted_response(format, render::history_text(histories));
  }
}

history::Query range_of(const Request& request, model::Time now) {
  const auto moment = [&](const std::string& name, model::Time otherwise) {
    const std::string text = parameter(request, name);
    try {
      return text.empty() ? otherwise : base::parse_moment(text, now);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(name + ": " + error.what() + '.');
    }
  };
  history::Query query{.since = moment("since", {}), .until = moment("until", model::Time::max())};
  if (query.since > now) {
    throw std::invalid_argument("since is in the future: it is now " + model::time_text(now) +
                                ". Write an earlier time, or an age such as 5m.");
  }
  if (query.until <= query.since && !parameter(request, "since").empty()) {
    throw std::invalid_argument(
        "since must be earlier than until. Ages count back from now, so write the greater one first, as in "
        "since=5m&until=1m.");
  }
  return query;
}

Response history_page(watch::Observer& observer, const Request& request) {
  const std::string name = parameter(request, "format");
  if (!std::set<std::string>{"", "text", "json", "folded", "pprof", "trace"}.contains(name)) {
    throw std::invalid_argument("A history has no format \"" + name +
                                "\". Choose from: text, json, folded, pprof, trace.");
  }
  const render::Format format = format_of(request);
  const history::Query query = range_of(request, std::chrono::system_clock::now());
  const Chosen chosen = choose_histories(observer, request, format != render::Format::text);
  return chosen.refused ? *chosen.refused : history_response(chosen, request, query, format);
}

std::chrono::seconds profile_length(const watch::Observer& observer, const Request& request) {
  const auto most =
      std::clamp<std::chrono::seconds>(std::chrono::ceil<std::chrono::seconds>(observer.history_length()),
                                       std::chrono::seconds(1), std::chrono::hours(1));
  const std::string text = parameter(request, "seconds");
  if (text.empty()) return std::min(most, std::chrono::seconds(30));
  const auto seconds = base::to_number<std::int64_t>(text);
  if (!seconds || *seconds < 1 || *seconds > most.count()) {
    throw std::invalid_argument("seconds must be a whole number from 1 to " + std::to_string(most.count()) +
                                ", not \"" + text + "\". /history?format=pprof has what is past.");
  }
  return std::chrono::seconds(*seconds);
}

/// A request that is to be refused does not wait for that.
std::chrono::milliseconds profile_delay(watch::Observer& observer, const Request& request) {
  try {
    return choose_histories(observer, request, true).refused ? std::chrono::seconds(0)
                                                             : profile_length(observer, request);
  } catch (const std::invalid_argument&) {
    return {};
  }
}

Response wall_profile_page(watch::Observer& observer, const Request& request) {
  const Chosen chosen = choose_histories(observer, request, true);
  if (chosen.refused) return *chosen.refused;
  const model::Time now = std::chrono::system_clock::now();
  return history_response(chosen, request, {.since = now - profile_length(observer, request), .until = now},
                          render::Format::pprof);
}

Response mutex_profile_page(watch::Observer& observer, const Request& request) {
  const Chosen chosen = choose_histories(observer, request, true);
  if (chosen.refused) return *chosen.refused;
  const history::Store& store = *chosen.histories.front().store;
  const model::Contention contention = request.parameters.contains("seconds")
                                           ? store.recent_contention(profile_length(observer, request))
                                           : store.contention();
  if (!may_see(request, contention.process, !contention.holders.empty())) return forbidden(request);
  return formatted_response(render::Format::pprof, render::pprof(contention));
}

}  // namespace

std::vector<Route> history_routes(watch::Observer& observer) {
  const auto route = [&observer](std::string path, Page page) {
    return Route{.path = std::move(path),
                 .diagnostic = true,
                 .checks_owners = true,
                 .slow = true,
                 .answer = answer_by(page, observer)};
  };
  Route wall_profile = route("/debug/fgprof", wall_profile_page);
  wall_profile.delay = [&observer](const Request& request) { return profile_delay(observer, request); };
  Route mutex_profile = route("/debug/pprof/mutex", mutex_profile_page);
  mutex_profile.delay = [&observer](const Request& request) {
    return request.parameters.contains("seconds") ? profile_delay(observer, request)
                                                  : std::chrono::milliseconds(0);
  };
  return {route("/history", history_page), std::move(wall_profile), std::move(mutex_profile)};
}

}  // namespace threadvitals::http
