#include "observer/runtimes/python/threads.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace threadvitals::runtimes::python {
namespace {

/// From 3.14, a reference in a frame has flags in its lowest bits.
constexpr std::uint64_t reference_bits = ~std::uint64_t{3};

/// The top bit is set, as it is in no address of a program.
std::uint64_t identity_of(const model::Frame& frame, int first_line) {
  const std::string text = frame.file + ':' + std::to_string(first_line) + ':' + frame.function;
  return std::hash<std::string>()(text) >> 2 | std::uint64_t{1} << 63;
}

bool is_lock_type(const std::string& type) { return type == "_thread.lock" || type == "_thread.RLock"; }

/// A frame's callers mostly lie just below it, so one read takes in many.
class Window {
 public:
  explicit Window(Objects& objects) : objects_(objects) {}

  Record at(std::uint64_t frame) {
    constexpr std::uint64_t page = 4096, header = 80;
    if (frame < start_ || frame - start_ > size_ || size_ - (frame - start_) < header) {
      start_ = frame - std::min(frame % page, bytes_.size() - header);
      size_ = objects_.read(start_, std::span(bytes_).first(frame - start_ + header));
    }
    Record record;
    if (frame - start_ + header <= size_) std::copy_n(&bytes_[frame - start_], header, record.bytes.begin());
    return record;
  }

 private:
  Objects& objects_;
  std::uint64_t start_ = 0, size_ = 0;
  std::array<std::byte, 2048> bytes_{};
};

}  // namespace

Threads::Threads(const source::Memory& memory, const Layout& layout, std::uint64_t runtime,
                 std::size_t allowance)
    : layout_(layout), objects_(memory, layout, allowance) {
  std::set<std::uint64_t> seen{0};
  for (std::uint64_t interpreter = objects_.word(runtime + layout.interpreters_head);
       seen.insert(interpreter).second; interpreter = objects_.word(interpreter + layout.next_interpreter)) {
    interpreters_.push_back(interpreter);
    for (std::uint64_t at = objects_.word(interpreter + layout.threads_head); seen.insert(at).second;) {
      const Record state = objects_.record(at);
      states_.emplace(state.at<pid_t>(layout.native_thread_id), at);
      ids_[state.at(layout.thread_id)] = state.at<pid_t>(layout.native_thread_id);
      at = state.at(layout.next_thread);
    }
  }
}

Threads::Code* Threads::code_in(const Record& header) {
  constexpr std::size_t longest_name = 256, longest_path = 1024;
  if (objects_.type_of(header) != "code") return nullptr;
  const std::array<std::uint64_t, 4> key{header.at(Layout::qualified_name), header.at(Layout::filename),
                                         header.at(Layout::line_table),
                                         header.at<std::uint32_t>(layout_.first_line)};
  if (const auto known = codes_.find(key); known != codes_.end()) return &known->second;
  auto name = objects_.text(key[0], longest_name);
  auto file = objects_.text(key[1], longest_path);
  auto line_table = objects_.bytes(key[2]);
  if (!name || !file || !line_table) return nullptr;
  model::Frame frame{
      .function = std::move(*name), .file = std::move(*file), .language = model::Language::python};
  frame.function_address = identity_of(frame, header.at<int>(layout_.first_line));
  return &(codes_[key] = {std::move(frame), std::move(*line_table)});
}

/// False if it is no frame.
bool Threads::add_frame(const Step& step, std::vector<model::Frame>& frames) {
  constexpr std::uint64_t count_offset = 16;
  const Record header = objects_.record(step.code);
  Code* code = code_in(header);
  // Before 3.13 it is the previous instruction, and so may be the one before the first.
  const auto index = static_cast<std::int64_t>(step.instruction - step.code - layout_.instructions) / 2;
  if (code == nullptr || index < -1 || index >= header.at<std::int64_t>(count_offset)) return false;
  // Python's own tracebacks leave out a frame that is still being set up.
  if (!step.is_generator && index < header.at<int>(layout_.first_traceable())) return true;

  const auto [line, is_new] = code->lines.try_emplace(std::max<std::int64_t>(index, 0));
  if (is_new) line->second = line_in(code->line_table, header.at<int>(layout_.first_line), line->first);
  model::Frame& frame = frames.emplace_back(code->frame);
  frame.stack_pointer = step.call;
  frame.line = line->second;
  frame.address = frame.function_address + frame.line;
  return objects_.spend(frame.function.size() + frame.file.size() + (is_new ? code->line_table.size() : 0));
}

// Each call of the evaluator runs a stretch of frames, and has a record on the native stack. In 3.11 that is
// a _PyCFrame, and the stretch's last frame is flagged. Later it is a frame without code, after the stretch.
void Threads::walk_state(const Record& state, std::size_t most_frames, Walk& walk) {
  constexpr std::uint8_t generator = 1, native_stack = 3;
  constexpr std::uint64_t is_entry_offset = 68, previous_call_offset = 16;
  std::uint64_t call = state.at(layout_.current_frame);
  std::uint64_t address = layout_.minor >= 13 ? call : objects_.word(call + (layout_.minor == 11 ? 8 : 0));
  std::vector<Step>& steps = walk.steps;
  std::size_t placed = steps.size();
  const auto place_stretch = [&](std::uint64_t record) {
    for (; placed < steps.size(); ++placed) steps[placed].call = record;
  };
  Window window(objects_);
  for (std::size_t count = 0; address != 0; ++count) {
    if (steps.size() >= most_frames || count > 3 * most_frames) {
      walk.problem = "its Python frames are cut off at " + std::to_string(steps.size());
      return;
    }
    const Record frame = window.at(address);
    const auto owner = frame.at<std::uint8_t>(layout_.owner);
    if (owner >= native_stack) {
      place_stretch(address);
    } else {
      steps.push_back({.frame = address,
                       .code = frame.at(layout_.code) & reference_bits,
                       .is_generator = owner == generator,
                       .instruction = frame.at(layout_.instruction)});
    }
    address = frame.at(layout_.previous);
    if (layout_.minor == 11 && frame.at<std::uint8_t>(is_entry_offset) != 0) {
      place_stretch(call);
      if (address != 0) call = objects_.word(call + previous_call_offset);
    }
  }
}

// The newest interpreter is listed first, and a thread enters it from an older one.
Threads::Walk Threads::walk(pid_t thread, std::size_t most_frames) {
  Walk walk;
  for (auto [entry, end] = states_.equal_range(thread); entry != end && walk.problem.empty(); ++entry) {
    // The thread may have ended since it was listed, and its state be another's.
    const Record state = objects_.record(entry->second);
    if (state.at<pid_t>(layout_.native_thread_id) == thread) walk_state(state, most_frames, walk);
  }
  return walk;
}

// A call takes less time than a reading, so one reading can mix frames that never were on the stack together.
// In a tight loop even two readings can show the same mixture.
Threads::Walk Threads::steady_walk(pid_t thread, std::size_t most_frames) {
  constexpr int fewest_readings = 12, most_readings = 64, enough = 6;
  constexpr const char* changing = "its innermost Python frames kept changing while they were read";
  Walk agreed;
  std::vector<Step>& steps = agreed.steps;
  std::uint64_t outermost_call = 0;
  int agreeing = 0;
  for (int reading = 0; reading < fewest_readings || agreeing < enough; ++reading) {
    if (reading == most_readings) return {.problem = changing};
    Walk later = walk(thread, most_frames);
    // Many readings break off, at a record on the native stack that has since been overwritten.
    const Step last = later.steps.empty() ? Step() : later.steps.back();
    if (last.call < outermost_call || (last.call == outermost_call && agreeing == enough) ||
        (last.frame != 0 && objects_.type_of(objects_.record(last.code)) != "code")) {
      continue;
    }
    if (agreeing++ == 0 || last.call > outermost_call) {
      agreed = std::move(later);
      outermost_call = last.call;
      agreeing = 1;
      continue;
    }
    auto [step, other] =
        std::mismatch(steps.rbegin(), steps.rend(), later.steps.rbegin(), later.steps.rend());
    // A frame that has moved on is still there, but not what it had called.
    if (step != steps.rend() && other != later.steps.rend() && step->frame == other->frame &&
        step->code == other->code)
      ++step, ++other;
    if (step != steps.rend() || other != later.steps.rend()) agreed.problem = changing;
    steps.erase(steps.begin(), step.base());
  }
  return agreed;
}

source::InterpretedStack Threads::stack_of(pid_t thread, bool stands_still, std::size_t most_frames) {
  Walk found = stands_still ? walk(thread, most_frames) : steady_walk(thread, most_frames);
  source::InterpretedStack stack{.problem = std::move(found.problem), .stood_still = stands_still};
  stack.frames.reserve(found.steps.size());
  for (const Step& step : found.steps) {
    if (stack.frames.empty()) stack.variables = step.frame + layout_.variables;
    if (add_frame(step, stack.frames)) continue;
    stack.problem = "the rest of its Python frames could not be read";
    break;
  }
  return stack;
}

const std::map<pid_t, std::uint64_t>& Threads::instances() {
  if (instances_) return *instances_;
  instances_.emplace();
  constexpr std::uint64_t module_dictionary_offset = 16;
  for (const std::uint64_t interpreter : interpreters_) {
    const std::uint64_t threading = objects_.item(objects_.word(interpreter + layout_.modules), "threading");
    const std::uint64_t active =
        objects_.item(objects_.word(threading + module_dictionary_offset), "_active");
    for (const Objects::Entry& entry : objects_.entries(active)) {
      if (const auto id = ids_.find(entry.hash); id != ids_.end() && entry.value != 0)
        (*instances_)[id->second] = entry.value;
    }
  }
  return *instances_;
}

std::string Threads::name_of(pid_t thread) {
  constexpr std::size_t longest_name = 80;
  if (!states_.contains(thread) || !instances().contains(thread)) return {};
  const std::string name =
      objects_.text(objects_.attribute(instances().at(thread), "_name"), longest_name).value_or("");
  // Python makes up such a name for a thread that it did not start.
  return name.starts_with("Dummy-") ? "" : name;
}

// A lock's first member is a PyMutex, or else points to a semaphore. A waiter for the first sleeps on a
// semaphore of its own, which follows the mutex's address. A waiter for the second has the lock, or one of
// its methods, among the values of its frame.
std::uint64_t Threads::object_behind(std::uint64_t word, std::uint64_t variables) {
  constexpr std::uint64_t first_member = 16, self_of_method = 24;
  const auto can_be_awaited = [&](const Record& object) {
    const std::string& type = objects_.type_of(object);
    return is_lock_type(type) || type == "_queue.SimpleQueue";
  };
  if (layout_.minor >= 13) {
    const std::uint64_t object = objects_.word(word - 8) - first_member;
    if (can_be_awaited(objects_.record(object))) return object;
  }
  const auto [known, is_new] = objects_behind_.try_emplace(word);
  if (!is_new) return known->second;
  std::array<std::uint64_t, 256> values{};
  objects_.read(variables, std::as_writable_bytes(std::span(values)));
  for (const std::uint64_t value : values) {
    std::uint64_t address = value & reference_bits;
    Record object = objects_.record(address);
    if (objects_.type_of(object).starts_with("builtin_")) {
      address = object.at(self_of_method);
      object = objects_.record(address);
    }
    if (object.at(first_member) == word && can_be_awaited(object)) return known->second = address;
  }
  return 0;
}

// Python builds its conditions, events, queues and joins from plain locks, so the frames decide.
std::optional<Awaited> Threads::awaited_by(const source::InterpretedStack& stack, std::uint64_t word) {
  using model::WaitKind;
  if (stack.frames.empty() || !stack.stood_still) return std::nullopt;
  const std::string& function = stack.frames.front().function;
  if (stack.frames.front().file.ends_with("/threading.py")) {
    if (function == "_shutdown") return Awaited{WaitKind::join};
    if (function == "Thread.join" || function == "Thread._wait_for_tstate_lock") {
      const auto joined = std::ranges::find(instances(), objects_.word(stack.variables) & reference_bits,
                                            &std::pair<const pid_t, std::uint64_t>::second);
      return Awaited{.kind = WaitKind::join, .owner = joined != instances().end() ? joined->first : 0};
    }
  }
  if (function == "wait" || function.ends_with(".wait")) {
    const bool for_future = stack.frames.size() > 1 && stack.frames[1].function == "Future.result";
    return Awaited{for_future ? WaitKind::future : WaitKind::condition};
  }

  const std::uint64_t address = object_behind(word, stack.variables);
  if (address == 0) return std::nullopt;
  const Record object = objects_.record(address);
  const std::string& type = objects_.type_of(object);
  if (!is_lock_type(type)) return Awaited{WaitKind::condition};
  if (type == "_thread.lock") return Awaited{WaitKind::lock, address, "a threading.Lock"};
  constexpr std::uint64_t owner_offset = 24;
  const auto owner = ids_.find(object.at(owner_offset));
  return Awaited{WaitKind::lock, address, "a threading.RLock",
                 owner != ids_.end() && owner->first != 0 ? owner->second : 0};
}

}  // namespace threadvitals::runtimes::python
