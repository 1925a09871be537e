#include "observer/render/folded.hpp"

#include <algorithm>
#include <map>

#include "observer/classify/role.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/observation.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::render {
namespace {

std::string folded_part(std::string_view name) {
  std::string part = printable(name);
  std::replace(part.begin(), part.end(), ';', ':');
  return part;
}

std::string folded_frames(const model::Snapshot& process, std::span<const model::Frame> frames) {
  std::string text;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
    text += ';' + folded_part(model::frame_text(process, *frame));
  return text;
}

}  // namespace

std::string folded(std::span<const model::Dump> dumps) {
  std::map<std::string, std::size_t> counts;
  std::string text;
  for (const model::Dump& dump : dumps) {
    for (const model::Thread& thread : dump.snapshot.threads) {
      std::string stack = folded_part(classify::group_of(thread));
      if (!thread.stack_complete) stack += ";[incomplete]";
      stack += folded_frames(dump.snapshot, thread.frames);
      if (model::has_crashed(dump.snapshot, thread)) {
        text += stack + ";[" + model::signal_text(dump.snapshot.crash->signal) + "] 1\n";
      } else {
        ++counts[std::move(stack)];
      }
    }
  }
  for (const auto& [stack, count] : counts) text += stack + ' ' + std::to_string(count) + '\n';
  return text;
}

std::string folded(const model::History& history) {
  std::map<std::string, double> seconds_by_stack;
  for (const auto& [group, activity, seconds] : times_by_group(history)) {
    const Observation seen = observation_of(history, activity);
    std::string stack = folded_part(group);
    if (const std::string missing = missing_frames_text(seen); !missing.empty()) stack += ';' + missing;
    seconds_by_stack[stack + folded_frames(seen.process, seen.frames)] += seconds;
  }
  std::string text;
  for (const auto& [stack, seconds] : seconds_by_stack)
    text += stack + ' ' + std::to_string(samples_in(seconds, history)) + '\n';
  return text;
}

}  // namespace threadvitals::render
