// A process that is made up, for tests of what is done with a source. It has threads and memory, but no
// stacks beyond one nameless frame.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>
#include <map>

#include "observer/source/process_source.hpp"
#include "observer/waits/glibc/layout.hpp"

namespace threadvitals::test {

/// Not thread-safe: change it only between scans.
class FakeProcess {
 public:
  static constexpr pid_t pid = 4'200'000;

  struct Thread {
    std::string name;
    source::SystemCall call{.running = true};
    std::uint64_t run_count = 1;
  };

  std::map<pid_t, Thread> threads;
  /// While this is false, the threads cannot be listed.
  bool listable = true;
  /// How many system calls and run counts have been read, and how many stacks asked for.
  mutable int counts_read = 0;
  mutable int calls_read = 0;
  int stacks_taken = 0;

  void start(pid_t id, std::string name) {
    threads[id].name = std::move(name);
    park(id);
  }

  /// Gives the thread a turn on a CPU, after which it is where it was.
  void wake(pid_t id) { ++threads.at(id).run_count; }
  void park(pid_t id) { block(id, {memory_start + memory_bytes - 8, FUTEX_WAIT_BITSET_PRIVATE, 0}); }
  void sync_file(pid_t id) {
    block(id, {});
    threads.at(id).call.number = SYS_fsync;
  }
  void hold(int mutex, pid_t owner) { mutexes_.at(mutex) = {.lock = 2, .owner = owner, .users = 1}; }
  void wait_for(pid_t id, int mutex) {
    block(id, {memory_start + mutex * sizeof(waits::glibc::Mutex), FUTEX_WAIT_PRIVATE, 2});
  }

  source::SourceOpener opener() {
    return [this] { return std::make_unique<Source>(*this); };
  }

 private:
  static constexpr std::uint64_t memory_start = 0x10000;
  static constexpr std::uint64_t memory_bytes = 0x1000;

  class Source final : public source::ProcessSource {
   public:
    explicit Source(FakeProcess& process) : process_(process) {}

    pid_t pid() const override { return FakeProcess::pid; }
    source::ProcessInfo describe() override { return {.threads = ids(), .name = "fake"}; }
    std::vector<source::Mapping> mappings() const override {
      return {{memory_start, memory_start + memory_bytes}};
    }
    source::FilePlaces places_of(const source::Mapping&) const override { return {}; }

    std::size_t read(std::uint64_t address, std::span<std::byte> into) const override {
      const auto bytes = std::as_bytes(std::span(process_.mutexes_));
      if (address < memory_start || address - memory_start + into.size() > bytes.size()) return 0;
      std::memcpy(into.data(), &bytes[address - memory_start], into.size());
      return into.size();
    }

    std::optional<std::vector<pid_t>> list_threads() const override {
      return process_.listable ? std::optional(ids()) : std::nullopt;
    }

    std::optional<source::ThreadInfo> thread_info(pid_t id) const override {
      const Thread* thread = find(id);
      if (thread == nullptr) return std::nullopt;
      return source::ThreadInfo{thread->name, thread->call.running ? 'R' : 'S'};
    }

    std::optional<std::chrono::nanoseconds> cpu_time() const override {
      std::uint64_t runs = 0;
      for (const auto& [id, thread] : process_.threads) runs += thread.run_count;
      return std::chrono::nanoseconds(runs);
    }

    std::optional<source::RunCounts> run_counts(pid_t id) const override {
      ++process_.counts_read;
      const Thread* thread = find(id);
      return thread != nullptr ? std::optional(source::RunCounts{.run_count = thread->run_count})
                               : std::nullopt;
    }

    std::optional<source::SystemCall> system_call(pid_t id) const override {
      ++process_.calls_read;
      const Thread* thread = find(id);
      return thread != nullptr ? std::optional(thread->call) : std::nullopt;
    }

    void capture(std::span<source::Sample* const> samples, std::span<const source::Mapping>,
                 const source::CaptureOptions&, source::StackSink& sink) override {
      for (source::Sample* sample : samples) {
        const Thread& thread = *find(sample->thread.id);
        sample->thread.name = thread.name;
        sample->thread.run_count = thread.run_count;
        if (thread.call.running) continue;
        sample->thread.kernel_state = model::KernelState::sleeping;
        sample->call = thread.call;
        ++process_.stacks_taken;
        sink.add(*sample, {source::registers_of(thread.call)});
      }
    }

   private:
    const Thread* find(pid_t id) const {
      errno = ESRCH;
      const auto found = process_.threads.find(id);
      return found != process_.threads.end() ? &found->second : nullptr;
    }

    std::vector<pid_t> ids() const {
      std::vector<pid_t> all;
      all.reserve(process_.threads.size());
      for (const auto& [id, thread] : process_.threads) all.push_back(id);
      return all;
    }

    FakeProcess& process_;
  };

  void block(pid_t id, std::array<std::uint64_t, 6> arguments) {
    threads.at(id).call = {
        .number = SYS_futex, .arguments = arguments, .stack_pointer = 0x7000, .program_counter = 0x8000};
    wake(id);
  }

  std::array<waits::glibc::Mutex, 8> mutexes_{};
};

}  // namespace threadvitals::test
