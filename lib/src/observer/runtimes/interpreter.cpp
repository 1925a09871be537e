#include "observer/runtimes/interpreter.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "observer/runtimes/python/cpython.hpp"

namespace threadvitals::runtimes {

std::unique_ptr<Interpreter> find_interpreter(unwind::ModuleMap& modules, std::vector<std::string>& notes) {
  return python::find_cpython(modules, notes);
}

namespace {

/// For each interpreted frame, the index of the native frame that it goes before. `fits` is cleared if the
/// two stacks cannot be of one moment.
std::vector<std::size_t> places_among(const Interpreter& interpreter, const model::Thread& thread,
                                      const std::vector<model::Frame>& interpreted, bool& fits) {
  const std::vector<model::Frame>& native = thread.frames;
  std::vector<std::size_t> places;
  for (std::size_t first = 0, i = 0; i < native.size(); ++i) {
    if (native[i].inlined) continue;
    const bool evaluates = interpreter.evaluates(native[i]);
    const auto runs_here = [&](std::uint64_t address) {
      if (address == 0) return evaluates;
      if (i + 1 == native.size()) return evaluates && address >= native[i].stack_pointer;
      return address >= native[i].stack_pointer && address < native[i + 1].stack_pointer;
    };
    const std::size_t before = places.size();
    while (places.size() < interpreted.size() && runs_here(interpreted[places.size()].stack_pointer) &&
           interpreted[places.size()].stack_pointer == interpreted[before].stack_pointer) {
      places.push_back(first);
    }
    // A part of the evaluator that the compiler has moved away may have no name.
    const bool may_evaluate = evaluates || (native[i].function.empty() && interpreter.owns(native[i]));
    if (places.size() > before ? !may_evaluate : evaluates) fits = false;
    first = i + 1;
  }
  if (places.size() < interpreted.size() && thread.stack_complete) fits = false;
  places.resize(interpreted.size(), native.size());
  return places;
}

}  // namespace

void merge_frames(const Interpreter& interpreter, source::Sample& sample) {
  model::Thread& thread = sample.thread;
  source::InterpretedStack stack = std::exchange(sample.interpreted, {});
  bool fits = true;
  std::vector<std::size_t> places = places_among(interpreter, thread, stack.frames, fits);
  if (!fits && !stack.stood_still && !stack.frames.empty() && !thread.wait) {
    thread.frames.clear();
    std::ranges::fill(places, 0);
    if (stack.problem.empty())
      stack.problem = "it ran on while it was read, so its native frames are left out";
  } else if (!fits && stack.frames.empty() && stack.problem.empty()) {
    stack.problem = "the interpreter's frames for it were not found";
  }
  if (!stack.problem.empty()) {
    thread.stack_complete = false;
    thread.stack_problem = std::move(stack.problem);
  }
  if (stack.frames.empty()) return;

  std::vector<model::Frame> native = std::exchange(thread.frames, {});
  thread.frames.reserve(native.size() + stack.frames.size());
  for (std::size_t i = 0, next = 0; i <= native.size(); ++i) {
    for (; next < places.size() && places[next] == i; ++next)
      thread.frames.emplace_back(std::move(stack.frames[next])).stack_pointer = 0;
    if (i == native.size()) break;
    native[i].interpreter = interpreter.owns(native[i]);
    thread.frames.push_back(std::move(native[i]));
  }
}

}  // namespace threadvitals::runtimes
