// The documents that are stored.
#include "observer/render/json.hpp"

#include <map>
#include <stdexcept>

#include "observer/render/json_input.hpp"
#include "observer/render/json_output.hpp"
#include "observer/render/json_schema.hpp"

namespace threadvitals::render {
namespace schema {

// Each `restore` runs when a value's members have been read. It adds what the model holds in another shape,
// and makes the checks that span several members.

using std::chrono::milliseconds;

void restore(Input& input, model::Frame& frame, const model::Snapshot& process) {
  const auto name = input.get<std::optional<std::string_view>>("module");
  for (std::size_t i = 0; name && i < process.modules.size(); ++i) {
    // Two modules may share a name, but not an address.
    const bool here = process.modules[i].load_bias == frame.address - frame.module_offset;
    if ((here || !frame.module) && process.modules[i].name == *name) frame.module = i;
  }
}

void restore(Input& input, model::Thread& thread, const model::Snapshot&) {
  if (thread.wait && thread.wait->owner_pids.empty() && input.find("lockOwnerPid"))
    thread.wait->owner_pids = {input.get<int>("lockOwnerPid")};
}

void restore(Input& input, model::Dump& dump) {
  model::Snapshot& snapshot = dump.snapshot;
  std::ranges::sort(snapshot.threads, {}, &model::Thread::id);
  for (model::Snapshot& other : snapshot.others) std::ranges::sort(other.threads, {}, &model::Thread::id);
  if (!snapshot.stacks_readable && snapshot.unchecked.empty())
    snapshot.unchecked = "the stacks could not be read";

  // Of the threads and processes that are waited for and are not in the dump, a file has only the names.
  struct Names {
    std::string process;
    std::map<int, std::string> threads;
  };
  std::map<int, Names> by_pid;
  for (Input& waiter : input.find("threads")->elements()) {
    const int pid = waiter.get("lockOwnerPid", snapshot.pid);
    const int id = waiter.get<int>("lockOwnerId");
    if (waiter.find("lockOwnerName") && model::thread_with_id(snapshot, id) == nullptr)
      waiter("lockOwnerName", by_pid[pid].threads[id]);
    if (pid != snapshot.pid) waiter("lockOwnerProcess", by_pid[pid].process);
  }
  for (const auto& [pid, names] : by_pid) {
    if (std::ranges::count(snapshot.others, pid, &model::Snapshot::pid) > 0) continue;
    snapshot.others.push_back({.pid = pid, .process = names.process, .stacks_readable = false});
    for (const auto& [id, name] : names.threads)
      snapshot.others.back().threads.push_back({.id = id, .name = name});
  }
}

void restore(Input&, model::History& history) {
  history.process.time = history.until;
  if (history.until < history.since) refuse("until", "is before its \"since\"");
  if (history.interval_seconds < 1e-6 || history.interval_seconds > 1e9)
    refuse("intervalSeconds", "is no time between samples");
  for (const model::Activity& activity : history.activities) {
    if (activity.stack >= history.stacks.size()) refuse("stack", "is not among the \"stacks\"");
  }
}

void restore(Input& input, model::Incident& incident) {
  restore(input, incident.dump);
  if (!incident.exhaustion) return;
  // Times are written in whole milliseconds, and the stacks may have followed the rejection in less than one.
  model::Time& rejection = incident.exhaustion->time;
  model::Time& capture = incident.dump.snapshot.time;
  const double rounded = model::seconds_between(rejection, capture);
  const std::chrono::duration<double> lost(input.find("exhaustion")->get("stacksDelaySeconds", rounded) -
                                           rounded);
  if (std::chrono::abs(lost) >= milliseconds(1)) return;
  (lost.count() > 0 ? capture : rejection) +=
      std::chrono::round<model::Time::duration>(std::chrono::abs(lost));
}

void restore(Input& input, model::ThreadHistory& thread, const model::History& history) {
  for (const auto& [start, end, activity] : input.get<std::vector<std::array<std::int64_t, 3>>>("spans")) {
    const auto index = static_cast<std::size_t>(activity);
    if (start < 0 || start > end || end > offset_of(history.until, history) ||
        index >= history.activities.size())
      refuse("spans", "has one that lies outside the range, or is not among the \"activities\"");
    thread.spans.push_back({history.since + milliseconds(start), history.since + milliseconds(end), index});
  }
}

}  // namespace schema

namespace {

schema::Input checked_root(const schema::Parsed& parsed) {
  schema::Input root(parsed.nodes.front());
  const auto version = root.get<std::optional<std::int64_t>>("schemaVersion");
  if (!version) throw std::runtime_error("it is not a threadvitals dump: it has no \"schemaVersion\"");
  if (*version < 1 || *version > schema_version) {
    throw std::runtime_error("it has schema version " + std::to_string(*version) +
                             ", and this threadvitals reads up to " + std::to_string(schema_version) +
                             ": use a newer one");
  }
  return root;
}

/// The place of the quote that closes the one at `start`, or the text's size.
std::size_t end_of_string(std::string_view text, std::size_t start) {
  for (std::size_t at = start; (at = text.find('"', at + 1)) != std::string_view::npos;) {
    const std::size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  return text.size();
}

std::string versioned(const auto& value, const base::TextSink& sink) {
  return schema::document(sink, [&](schema::Output& out) {
    out("schemaVersion", schema_version);
    members(out, value);
  });
}

}  // namespace

std::string json(const model::Dump& dump, const base::TextSink& sink) { return versioned(dump, sink); }

std::string json(const model::Incident& incident, const base::TextSink& sink) {
  return versioned(incident, sink);
}

std::string json(const model::History& history, const base::TextSink& sink) {
  return schema::document(sink, [&](schema::Output& out) { members(out, history); });
}

std::vector<std::string_view> json_documents(std::string_view text) {
  // Only brackets are counted. Whoever parses a piece is told what is wrong with it.
  std::vector<std::string_view> documents;
  std::size_t start = 0, depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      at = end_of_string(text, at);
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == ']') && --depth == 0) {
      const std::size_t next = text.find_first_not_of(" \t\r\n", at + 1);
      if (next == std::string_view::npos) break;
      documents.push_back(text.substr(start, next - start));
      start = next;
    }
  }
  documents.push_back(text.substr(start));
  return documents;
}

std::variant<model::Dump, model::Incident> parse_json(std::string_view text) {
  const schema::Parsed parsed = schema::parse(text);
  schema::Input root = checked_root(parsed);
  std::variant<model::Dump, model::Incident> saved;
  if (root.find("id")) saved = model::Incident();
  std::visit([&](auto& value) { root.read(value); }, saved);
  return saved;
}

model::IncidentEntry parse_incident_entry(std::string_view text) {
  const schema::Parsed parsed = schema::parse(text, 1);
  schema::Input root = checked_root(parsed);
  model::IncidentEntry entry;
  members(root, entry, schema::EntryIn::incident);
  return entry;
}

}  // namespace threadvitals::render
