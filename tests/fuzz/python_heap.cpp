// Any damage to the memory of a small CPython process.
//
// The input is a byte for the release, and then changes: two bytes for a word's place, and four for its
// value. Random words would point at nothing, so the value's top byte says what the other three are.

#include <vector>

#include "fuzz/harness.hpp"
#include "observer/runtimes/python/threads.hpp"

namespace threadvitals::fuzz {
namespace {

using runtimes::python::Layout;

constexpr std::uint64_t heap_start = 0x10000, futex_word = 0x5000;
constexpr pid_t thread_id = 7;

/// One thread, "worker", that waits for a lock in `f`, which has called itself.
class Heap final : public source::Memory {
 public:
  explicit Heap(const Layout& layout) : layout_(layout) {
    runtime = make(8);
    const std::uint64_t interpreter = make(120), state = make(24), code = object("code", 32);
    set(runtime + layout.interpreters_head, interpreter);
    set(interpreter + layout.threads_head, state);
    set(state + layout.thread_id, 99);
    set(state + layout.native_thread_id, thread_id);

    const std::uint64_t table = object("bytes", 6), lock = object("_thread.RLock", 4);
    set(table + 16, 4);
    set(table + 32, 0x02ef'04ef);
    set(lock + 16, futex_word);
    set(code + 16, 16);
    set(code + Layout::filename, text("app.py"));
    set(code + Layout::qualified_name, text("f"));
    set(code + Layout::line_table, table);
    std::uint64_t frame = 0;
    for (int depth = 0; depth < 2; ++depth) {
      const std::uint64_t previous = std::exchange(frame, make(12));
      set(frame + layout.previous, previous);
      set(frame + layout.code, code);
      set(frame + layout.instruction, code + layout.instructions + 18);
      set(frame + layout.variables, lock);
    }
    const std::uint64_t call = make(3);
    set(call + (layout.minor == 11 ? 8 : 0), frame);
    set(state + layout.current_frame, layout.minor >= 13 ? frame : call);

    make(4);
    const std::uint64_t thread = object("Thread", 2), module = object("module", 3);
    set(*read_value<std::uint64_t>(thread + 8) + 168, 1 << 4);
    set(thread - 24, dictionary(0, text("_name"), text("worker")));
    set(module + 16, dictionary(0, text("_active"), dictionary(99, 0, thread)));
    set(interpreter + layout.modules, dictionary(0, text("threading"), module));
  }

  std::size_t read(std::uint64_t address, std::span<std::byte> into) const override {
    const auto bytes = std::as_bytes(std::span(words));
    if (address - heap_start >= bytes.size()) return 0;
    const std::size_t size = std::min<std::size_t>(into.size(), bytes.size() - (address - heap_start));
    std::copy_n(&bytes[address - heap_start], size, into.begin());
    return size;
  }

  std::vector<std::uint64_t> words;
  std::uint64_t runtime = 0;

 private:
  std::uint64_t make(std::size_t count) {
    words.resize(words.size() + count);
    return heap_start + 8 * (words.size() - count);
  }
  void set(std::uint64_t address, std::uint64_t value) { words.at((address - heap_start) / 8) = value; }
  void set(std::uint64_t address, std::string_view bytes) {
    std::memcpy(&words.at((address - heap_start) / 8), bytes.data(), bytes.size());
  }

  std::uint64_t object(const std::string& type, std::size_t count) {
    const std::uint64_t address = make(count);
    if (!types_.contains(type)) {
      const std::uint64_t name = make(2);
      set(name, type);
      set((types_[type] = make(22)) + 24, name);
    }
    set(address + 8, types_[type]);
    return address;
  }

  std::uint64_t text(std::string_view characters) {
    const std::uint64_t address = object("str", 8);
    set(address + 16, characters.size());
    set(address + 32, 0x64);
    set(address + layout_.ascii_header, characters);
    return address;
  }

  std::uint64_t dictionary(std::uint64_t hash, std::uint64_t key, std::uint64_t value) {
    const std::uint64_t address = object("dict", 6), keys = make(8);
    set(address + 32, keys);
    set(keys + 8, 3 << 8);
    set(keys + 24, 1);
    set(keys + 40, hash);
    set(keys + 48, key);
    set(keys + 56, value);
    return address;
  }

  const Layout layout_;
  std::map<std::string, std::uint64_t> types_;
};

}  // namespace

void python_heap(std::string_view input) {
  constexpr std::size_t most_frames = 64, allowance = 1 << 20;
  const int minor = 11 + take<std::uint8_t>(input) % 4;
  const Layout layout{.minor = minor,
                      .threads_head = 72,
                      .modules = 944,
                      .thread_id = 136,
                      .native_thread_id = 144,
                      .instructions = 192};
  Heap heap(layout);
  const bool is_sound = input.empty();
  while (!input.empty()) {
    std::uint64_t& word = heap.words[take<std::uint16_t>(input) % heap.words.size()];
    const auto choice = take<std::uint32_t>(input);
    const std::uint64_t number = choice & 0xffffff, kind = choice >> 24;
    word = kind < 0x80   ? heap_start + 8 * (number % heap.words.size())
           : kind < 0xc0 ? number << kind % 64
                         : ~number;
  }

  runtimes::python::layout_of(heap, heap.runtime, 0x030000f0 | minor << 16);
  runtimes::python::Threads threads(heap, layout, heap.runtime, allowance);
  const source::InterpretedStack stack = threads.stack_of(thread_id, true, most_frames);
  const std::string name = threads.name_of(thread_id);
  const auto awaited = threads.awaited_by(stack, futex_word);
  require(stack.frames.size() <= most_frames && name.size() < 100, "frames and names are bounded");
  for (const model::Frame& frame : stack.frames)
    require(frame.function.size() + frame.file.size() < 1300 && frame.line >= 0, "a frame is bounded");
  require(threads.stack_of(thread_id, false, most_frames).frames.size() <= stack.frames.size(),
          "a second reading adds no frame");
  require(!is_sound || (stack.frames.size() == 2 && stack.frames[1].line == 3 && name == "worker" &&
                        awaited && awaited->kind == model::WaitKind::lock),
          "without damage, all of it is read");
}

}  // namespace threadvitals::fuzz
