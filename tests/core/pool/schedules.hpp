// Runs a few threads under every possible schedule, in sequential consistency.
//
// Each thread is a coroutine that stops before every operation on a `Counter`, `Mutex` or `Signal`.
// A state is the bytes of the shared world and of each live stack. The search restores states by copying
// those bytes back, so neither may own memory on the heap.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace threadvitals::test {

class Schedules {
 public:
  struct Verdict {
    std::size_t states = 0;
    /// States in which no thread can go on, and those of them that are not acceptable.
    std::size_t ends = 0;
    std::size_t bad_ends = 0;
  };

  /// The first `settled` threads run until they block before the search begins. Stops at the first bad end.
  static Verdict explore(std::span<std::byte> world, std::vector<std::function<void()>> threads,
                         std::size_t settled, const std::function<bool()>& acceptable) {
    Schedules schedules(world, std::move(threads));
    current = &schedules;
    return schedules.search(settled, acceptable);
  }

  /// Lets any other thread run. This one goes on only while `*needed` is not zero.
  [[gnu::noinline]] static void yield(const int* needed = nullptr) {
    // Puts every register that the callers rely on onto the stack, where it is part of the state.
    __builtin_unwind_init();
    suspend(needed);
    asm volatile("" ::: "memory");
  }

 private:
  struct Thread {
    bool can_run() const { return needed == nullptr || *needed != 0; }

    std::function<void()> body;
    ucontext_t context{};
    const int* needed = nullptr;
    /// Where the live part of the stack begins.
    char* live = nullptr;
    alignas(64) std::array<char, 16384> stack{};
  };

  /// The part of a thread that a step changes.
  struct Saved {
    ucontext_t context;
    const int* needed;
    char* live;
    std::string stack;
  };

  /// Covers the frames of `suspend` and of swapcontext, which hold no state of the callers'.
  static constexpr std::size_t margin = 128;
  static inline const int never = 0;
  static inline Schedules* current = nullptr;

  Schedules(std::span<std::byte> world, std::vector<std::function<void()>> bodies)
      : world_(world), threads_(bodies.size()) {
    for (std::size_t i = 0; i < bodies.size(); ++i) threads_[i].body = std::move(bodies[i]);
  }

  [[gnu::noinline]] static void suspend(const int* needed) {
    Thread& self = *current->running_;
    self.needed = needed;
    self.live = static_cast<char*>(__builtin_frame_address(0));
    ::swapcontext(&self.context, &current->scheduler_);
  }

  [[gnu::noinline]] void start(Thread& thread) {
    ::getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack.data(), .ss_size = thread.stack.size()};
    void (*const main)() = [] {
      current->running_->body();
      yield(&never);
    };
    ::makecontext(&thread.context, main, 0);
    step(thread);
  }

  [[gnu::noinline]] void step(Thread& thread) {
    running_ = &thread;
    ::swapcontext(&scheduler_, &thread.context);
  }

  std::size_t fingerprint() const {
    const std::hash<std::string_view> hash;
    std::size_t sum = hash({reinterpret_cast<const char*>(world_.data()), world_.size()});
    for (const Thread& thread : threads_) {
      const std::size_t own = thread.needed == &never ? 0 : hash({thread.live, thread.stack.end()});
      sum = sum * 0x9e37'79b9'7f4a'7c15 + own;
    }
    return sum;
  }

  Verdict search(std::size_t settled, const std::function<bool()>& acceptable) {
    for (Thread& thread : threads_) start(thread);
    for (Thread& thread : std::span(threads_).first(settled)) {
      while (thread.can_run()) step(thread);
    }
    visit(acceptable);
    return verdict_;
  }

  void visit(const std::function<bool()>& acceptable) {
    if (verdict_.bad_ends > 0 || !seen_.insert(fingerprint()).second) return;
    ++verdict_.states;
    const std::vector<std::byte> world(world_.begin(), world_.end());
    bool stuck = true;
    for (Thread& thread : threads_) {
      if (!thread.can_run()) continue;
      stuck = false;
      const Saved saved{
          thread.context, thread.needed, thread.live, {thread.live - margin, thread.stack.end()}};
      step(thread);
      visit(acceptable);
      thread.context = saved.context;
      thread.needed = saved.needed;
      thread.live = saved.live;
      // What lies below is cleared, so that stale bytes do not make equal states look different.
      std::memset(saved.live - margin - 1024, 0, 1024);
      saved.stack.copy(saved.live - margin, saved.stack.size());
      std::memcpy(world_.data(), world.data(), world.size());
    }
    if (!stuck) return;
    ++verdict_.ends;
    if (!acceptable()) ++verdict_.bad_ends;
  }

  std::span<std::byte> world_;
  std::vector<Thread> threads_;
  Thread* running_ = nullptr;
  ucontext_t scheduler_{};
  std::unordered_set<std::size_t> seen_;
  Verdict verdict_;
};

class Counter {
 public:
  Counter() = default;
  explicit Counter(std::uint64_t value) : value_(value) {}
  std::uint64_t load() const {
    Schedules::yield();
    return value_;
  }
  std::uint64_t fetch_add(std::uint64_t amount) {
    Schedules::yield();
    return std::exchange(value_, value_ + amount);
  }
  std::uint64_t fetch_sub(std::uint64_t amount) { return fetch_add(-amount); }
  /// As a queue's pop.
  bool take() {
    Schedules::yield();
    return value_ > 0 && value_-- > 0;
  }
  /// Outside the threads.
  std::uint64_t peek() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

class Mutex {
 public:
  void lock() {
    Schedules::yield(&free_);
    free_ = 0;
  }
  // No step of its own: whatever could come just before it may as well come after.
  void unlock() { free_ = 1; }

 private:
  int free_ = 1;
};

class Signal {
 public:
  void post() {
    Schedules::yield();
    ++posts_;
  }
  /// A timed wait may end at any moment.
  template <class Deadline>
  bool wait(const Deadline& deadline) {
    Schedules::yield(deadline ? nullptr : &posts_);
    return posts_ > 0 && posts_-- > 0;
  }
  bool wait(std::nullopt_t /*for ever*/) { return wait(false); }

 private:
  int posts_ = 0;
};

}  // namespace threadvitals::test
