// A history as JSON, and back.
#include <chrono>

#include "observer/render/json.hpp"
#include "observer/render/json_members.hpp"
#include "observer/render/json_parts.hpp"

namespace threadvitals::render {
namespace {

using std::chrono::milliseconds;

/// Both are cut to whole milliseconds first, as they are when they are written.
std::int64_t offset_of(model::Time time, model::Time since) {
  return (std::chrono::floor<milliseconds>(time) - std::chrono::floor<milliseconds>(since)).count();
}

Document episode_document(const model::Episode& episode) {
  Document object{{"start", model::time_text(episode.start)},
                  {"end", model::time_text(episode.end)},
                  {"summary", episode.summary},
                  {"threadSeconds", episode.thread_seconds},
                  {"threadIds", episode.thread_ids}};
  if (episode.holder_id != 0) object["holderId"] = episode.holder_id;
  put_unless_empty(object, "pool", episode.pool);
  return object;
}

Document activity_document(const model::Activity& activity) {
  Document object{{"stack", activity.stack},
                  {"state", model::spelled(activity.state, model::thread_state_names)},
                  {"kernelState", std::string(1, static_cast<char>(activity.kernel_state))},
                  {"idle", activity.idle}};
  if (activity.wait_kind) object["waitKind"] = model::spelled(*activity.wait_kind, model::wait_kind_names);
  put_unless_empty(object, "systemCall", activity.system_call);
  put_unless_empty(object, "resource", activity.resource);
  put_unless_empty(object, "lock", activity.lock_name);
  if (activity.owner_id != 0) object["lockOwnerId"] = activity.owner_id;
  put_unless_empty(object, "pool", activity.pool);
  if (activity.task) object["task"] = *activity.task;
  return object;
}

/// Adds a member to an object's text. A tree of it all would take ten times the memory of the text.
template <class Values, class Convert>
void append_array(std::string& object, const char* key, const Values& values, Convert convert) {
  object.back() = ',';
  object.append("\"").append(key).append("\":[");
  for (const auto& value : values) {
    if (object.back() != '[') object += ',';
    object += serialized(convert(value));
  }
  object += "]}";
}

model::Episode parsed_episode(const Parsed& object) {
  model::Episode episode{.start = time_member(object, "start"),
                         .end = time_member(object, "end"),
                         .thread_ids = ids_member(object, "threadIds")};
  load(object, "summary", episode.summary);
  load(object, "threadSeconds", episode.thread_seconds);
  load(object, "holderId", episode.holder_id);
  load(object, "pool", episode.pool);
  return episode;
}

model::Activity parsed_activity(const Parsed& object, const model::History& history) {
  model::Activity activity{.task = optional_member<std::string>(object, "task")};
  load(object, "stack", activity.stack);
  if (activity.stack >= history.stacks.size()) refuse_member("stack", "is not among the \"stacks\"");
  load(object, "state", activity.state, model::thread_state_names);
  activity.kernel_state =
      model::KernelState{optional_member<std::string>(object, "kernelState").value_or("R")[0]};
  load(object, "idle", activity.idle);
  if (member_of(object, "waitKind") != nullptr)
    load(object, "waitKind", activity.wait_kind.emplace(), model::wait_kind_names);
  load(object, "systemCall", activity.system_call);
  load(object, "resource", activity.resource);
  load(object, "lock", activity.lock_name);
  load(object, "lockOwnerId", activity.owner_id);
  load(object, "pool", activity.pool);
  return activity;
}

model::Span parsed_span(const Parsed& numbers, const model::History& history) {
  const auto is_count = [](const Parsed& number) { return number.is_number_unsigned(); };
  if (!numbers.is_array() || numbers.size() < 3 ||
      !std::all_of(numbers.begin(), numbers.begin() + 3, is_count))
    refuse_member("spans", "holds something that is not [start, end, activity]");
  const auto start = numbers[0].get<std::uint64_t>();
  const auto end = numbers[1].get<std::uint64_t>();
  const auto activity = numbers[2].get<std::uint64_t>();
  if (start > end || end > static_cast<std::uint64_t>(offset_of(history.until, history.since)) ||
      activity >= history.activities.size()) {
    refuse_member("spans", "has one that lies outside the range, or is not among the \"activities\"");
  }
  return {history.since + milliseconds(start), history.since + milliseconds(end), activity};
}

}  // namespace

std::string history_object(const model::History& history) {
  const model::Snapshot& process = history.process;
  std::string text = serialized({{"schemaVersion", schema_version},
                                 {"process", process.process},
                                 {"pid", process.pid},
                                 {"host", process.host},
                                 {"since", model::time_text(history.since)},
                                 {"until", model::time_text(history.until)},
                                 {"intervalSeconds", history.interval_seconds},
                                 {"notes", process.notes}});
  append_array(text, "episodes", history.episodes, episode_document);
  append_array(text, "modules", process.modules, module_document);
  append_array(text, "stacks", history.stacks, [&](const model::Stack& stack) {
    const auto frame = [&](const model::Frame& one) { return frame_document(process, one); };
    return Document{{"complete", stack.complete}, {"frames", array_from(stack.frames, frame)}};
  });
  append_array(text, "activities", history.activities, activity_document);
  append_array(text, "threads", history.threads, [&](const model::ThreadHistory& thread) {
    const auto span = [&](const model::Span& one) {
      return Document::array(
          {offset_of(one.start, history.since), offset_of(one.end, history.since), one.activity});
    };
    return Document{{"id", thread.id}, {"name", thread.name}, {"spans", array_from(thread.spans, span)}};
  });
  append_array(text, "pools", history.pools, history_document);
  return text;
}

std::string json(const model::History& history) { return history_object(history) + '\n'; }

model::History parsed_lead_up(const Parsed& object) {
  model::History history{.since = time_member(object, "since"), .until = time_member(object, "until")};
  if (history.until < history.since) refuse_member("until", "is before its \"since\"");
  model::Snapshot& process = history.process;
  process.time = history.until;
  load(object, "process", process.process);
  load(object, "pid", process.pid);
  load(object, "host", process.host);
  load(object, "notes", process.notes);
  history.interval_seconds = optional_member<double>(object, "intervalSeconds").value_or(1);
  if (history.interval_seconds < 1e-6 || history.interval_seconds > 1e9)
    refuse_member("intervalSeconds", "is no time between samples");
  history.episodes = list_member(object, "episodes", parsed_episode);
  process.modules = list_member(object, "modules", parsed_module);
  history.stacks = list_member(object, "stacks", [&](const Parsed& member) {
    const auto frame = [&](const Parsed& one) { return parsed_frame(one, process.modules); };
    model::Stack stack{list_member(member, "frames", frame)};
    load(member, "complete", stack.complete);
    return stack;
  });
  history.activities = list_member(object, "activities",
                                   [&](const Parsed& member) { return parsed_activity(member, history); });
  history.threads = list_member(object, "threads", [&](const Parsed& member) {
    const auto span = [&](const Parsed& one) { return parsed_span(one, history); };
    model::ThreadHistory thread{.spans = list_member(member, "spans", span)};
    load(member, "id", thread.id);
    load(member, "name", thread.name);
    return thread;
  });
  return history;
}

}  // namespace threadvitals::render
