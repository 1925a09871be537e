#include "observer/render/text_stack.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "observer/classify/frames.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::render {
namespace {

using Ink = TextPage::Ink;

/// Of the runtime's frames from `first` to before `end`, the outermost with a name: the call that was made.
/// An interpreter's frames only pass a call on.
std::size_t call_among(const std::vector<model::Frame>& frames, std::size_t first, std::size_t end) {
  while (end > first + 1 && frames[end - 1].interpreter) --end;
  for (std::size_t i = end; i > first; --i) {
    if (!frames[i - 1].function.empty()) return i - 1;
  }
  return end - 1;
}

/// The numbers of the frames that say where a thread is, in order.
std::vector<std::size_t> telling_frames(const model::Snapshot& snapshot, const model::Thread& thread) {
  constexpr std::size_t most_of_runtime_alone = 6;
  const std::vector<model::Frame>& frames = thread.frames;
  std::set<std::size_t> kept;
  std::size_t run_start = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    // Both explain why the frames inside them run at all.
    if (frames[i].interrupted || frames[i].function == "exit") kept.insert(i);
    if (!classify::is_application_frame(snapshot, frames[i])) continue;
    if (run_start < i) {
      // Between two of the application's frames, templates such as std::function only pass the call on.
      const std::size_t call = call_among(frames, run_start, i);
      if (!frames[call].interpreter && (run_start == 0 || model::is_in_runtime(snapshot, frames[call])))
        kept.insert(call);
    }
    kept.insert(i);
    run_start = i + 1;
  }
  if (run_start == 0) {
    for (std::size_t i = 0; i < std::min(frames.size(), most_of_runtime_alone); ++i) kept.insert(i);
  }
  return {kept.begin(), kept.end()};
}

std::string shortened_function(const model::Snapshot& snapshot, const model::Frame& frame) {
  // For a template that a lambda was inlined into, this says whose lambda it is.
  const std::string name = classify::application_name(snapshot, frame);
  return name.empty() ? model::short_function_name(frame.function) : name;
}

void write_frame(TextPage& page, const model::Snapshot& snapshot, const model::Frame& frame,
                 std::size_t number) {
  constexpr std::size_t longest_name = 80;
  std::string mark = "    #" + std::to_string(number);
  mark.resize(std::max<std::size_t>(mark.size() + 1, 9), ' ');
  page.add(mark, Ink::faint);
  if (page.folds() && frame.function.size() > longest_name && frame.language == model::Language::native) {
    page.add(shortened_function(snapshot, frame)).note_folded();
  } else {
    page.add(frame.function.empty() ? model::frame_text(snapshot, frame) : frame.function);
  }
  if (!frame.file.empty()) page.add(" at ").add(frame.file + ':' + std::to_string(frame.line), Ink::name);
  const model::Module* module = model::module_of(snapshot, frame);
  if (frame.inlined) {
    page.add("  (inlined)", Ink::faint);
  } else if (module != nullptr && !frame.function.empty()) {
    page.add("  (" + module->name + '+' + model::hex_text(frame.module_offset) + ')', Ink::faint);
  }
  page.line(frame.interrupted ? "  interrupted by a signal" : "", Ink::caution);
}

}  // namespace

void write_stack(TextPage& page, const model::Snapshot& snapshot, const model::Thread& thread) {
  constexpr std::size_t innermost = 20, outermost = 4;
  std::vector<std::size_t> numbers(thread.frames.size());
  std::iota(numbers.begin(), numbers.end(), std::size_t{0});
  if (page.folds() && !model::has_crashed(snapshot, thread)) numbers = telling_frames(snapshot, thread);
  const bool deep = page.folds() && numbers.size() > innermost + outermost + 1;
  if (deep || numbers.size() < thread.frames.size()) page.note_folded();

  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (deep && i == innermost) {
      i = numbers.size() - outermost;
      page.line("         " + model::count_text(numbers[i] - numbers[innermost - 1] - 1, "more frame"),
                Ink::faint);
    }
    write_frame(page, snapshot, thread.frames[numbers[i]], numbers[i]);
  }
  if (thread.stack_complete) return;
  const std::string what = thread.frames.empty() ? "    no stack" : "    the stack is incomplete";
  page.line(thread.stack_problem.empty() ? what : what + ": " + thread.stack_problem, Ink::caution);
}

void write_unnamed_modules(TextPage& page, std::span<const model::Dump* const> dumps) {
  std::set<std::pair<std::string, std::string>> unnamed;
  for (const model::Dump* dump : dumps) {
    std::set<const model::Module*> seen;
    for (const model::Thread& thread : dump->snapshot.threads) {
      for (const model::Frame& frame : thread.frames) {
        const model::Module* module = model::module_of(dump->snapshot, frame);
        if (!frame.function.empty() || module == nullptr || !seen.insert(module).second) continue;
        if (!page.folds() || !model::is_in_runtime(dump->snapshot, frame))
          unnamed.emplace(module->path, module->build_id);
      }
    }
  }
  if (!unnamed.empty()) page.heading("Modules with unnamed frames");
  for (const auto& [path, build_id] : unnamed)
    page.line("  " + path + "  " + (build_id.empty() ? "no build id" : "build id " + build_id));
}

}  // namespace threadvitals::render
