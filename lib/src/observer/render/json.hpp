// The JSON documents. A dump is an object with "schemaVersion"; an incident is its dump with more keys.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "observer/base/json_writer.hpp"
#include "observer/model/incident.hpp"
#include "observer/model/process_status.hpp"

namespace threadvitals::render {

inline constexpr int schema_version = 1;

/// With a sink, the text goes there piece by piece, and none is returned.
std::string json(const model::Dump& dump, const base::TextSink& sink = {});
std::string json(const model::Incident& incident, const base::TextSink& sink = {});
std::string json(const model::History& history, const base::TextSink& sink = {});

/// The answer of /incidents.
std::string incidents_json(std::span<const model::IncidentEntry> incidents);

/// The answer of /pools: {"time", "pools": [{"process", "name", ..., "workers": [...]}]}.
std::string pools_json(std::span<const model::ProcessStatus> processes, model::Time now);

/// Every process's findings: {"findings": [{"process", "kind", "pool", "summary", "threadIds"}]}.
std::string findings_json(std::span<const model::ProcessStatus> processes);
/// What the live page polls: both of those, and the processes themselves.
std::string status_json(std::span<const model::ProcessStatus> processes, model::Time now,
                        std::uint64_t unwatched);

/// Cuts a text that holds one JSON value after another into those. There is always at least one piece.
std::vector<std::string_view> json_documents(std::string_view text);

/// Reads back what `json` wrote. Throws std::runtime_error, naming the cause, for anything else.
std::variant<model::Dump, model::Incident> parse_json(std::string_view text);

/// Only what a list shows of an incident. The whole text is checked, but no stack is kept in memory.
model::IncidentEntry parse_incident_entry(std::string_view text);

}  // namespace threadvitals::render
