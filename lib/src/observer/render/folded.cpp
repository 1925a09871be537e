#include "observer/render/folded.hpp"

#include <algorithm>
#include <map>

#include "observer/model/crash.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::render {
namespace {

std::string folded_part(std::string_view name) {
  std::string part = printable(name);
  std::replace(part.begin(), part.end(), ';', ':');
  return part;
}

}  // namespace

std::string folded(std::span<const model::Dump> dumps) {
  std::map<std::string, std::size_t> counts;
  std::string text;
  for (const model::Dump& dump : dumps) {
    for (const model::Thread& thread : dump.snapshot.threads) {
      std::string stack =
          folded_part(thread.pool.empty() ? model::name_without_number(thread.name) : thread.pool);
      if (!thread.stack_complete) stack += ";[incomplete]";
      for (auto frame = thread.frames.rbegin(); frame != thread.frames.rend(); ++frame) {
        stack += ';' + folded_part(model::frame_text(dump.snapshot, *frame));
      }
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

}  // namespace threadvitals::render
