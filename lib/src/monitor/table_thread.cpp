#include "monitor/table_thread.hpp"

#include <cxxabi.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "observer/base/descriptor.hpp"
#include "observer/base/own_thread.hpp"
#include "observer/source/live/seccomp.hpp"
#include "observer/unwind/unwinder.hpp"

/// Every sanitizer's runtime has this function.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_set_report_path(const char* path);

namespace threadvitals::monitor {
namespace {

/// To leave a table flushes the files in it, which never ends if one is on a mount that hangs.
constexpr std::chrono::seconds patience_with_the_kernel{2};

/// Gives the calling thread an empty table, if the kernel agrees (Linux 5.9).
bool leave_hosts_table() {
  // Older headers lack both. The number is the same on every architecture but Alpha and MIPS.
  constexpr long close_range_call = 436;
  constexpr long unshare_flag = 2;
  // A sanitizer writes its reports to the host's descriptors, and takes one number for one file.
  if (&__sanitizer_set_report_path != nullptr) return false;
  if (::prctl(PR_GET_SECCOMP) > 0 &&
      !live::may_try_system_call(close_range_call, live::has_sandboxed_itself()))
    return false;
  if (::syscall(close_range_call, 0L, long{~0U}, unshare_flag) != 0) return false;
  // What the C library prints, as on a failed assertion, must not land in a socket or an incident.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) ::open("/", O_PATH | O_CLOEXEC);
  return true;
}

void keep_to_high_numbers() {
  // The kernel's table grows to the highest number, and a host that uses `select` needs those below 1,024.
  constexpr rlim_t high_enough = 512;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  base::Descriptor::lowest_number = static_cast<int>(std::clamp<rlim_t>(limit.rlim_cur / 2, 3, high_enough));
}

/// Lets a thread wait for a job that runs on another.
class Outcome {
 public:
  /// The wait ends when the last copy of the result has gone, so also if the job is dropped, or its thread is
  /// ended by `pthread_exit`.
  std::shared_ptr<Outcome> ticket() {
    return {this, [](Outcome* outcome) {
              const std::lock_guard lock(outcome->mutex_);
              outcome->is_over_ = true;
              outcome->changed_.notify_all();
            }};
  }

  // The C++ ABI binds `__forced_unwind` to no object, which UBSan takes for a null reference.
  __attribute__((no_sanitize("null"))) void run(const TableThread::Job& job) {
    try {
      job();
    } catch (const abi::__forced_unwind&) {
      throw;
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_over_; });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_over_ = false;
  std::exception_ptr failure_;
};

}  // namespace

struct TableThread::State {
  explicit State(Options given) : options(std::move(given)) {}

  void run() {
    using Clock = std::chrono::steady_clock;
    std::unique_lock lock(mutex);
    is_ready = true;
    changed.notify_all();
    if (is_abandoned) return;
    const auto has_work = [this] { return is_finishing || !jobs.empty(); };
    for (auto due = Clock::now() + std::chrono::seconds(1); !is_finishing || !jobs.empty(); lock.lock()) {
      if (!options.each_second) changed.wait(lock, has_work);
      changed.wait_until(lock, due, has_work);
      Job job;
      if (!jobs.empty()) {
        job = std::move(jobs.front());
        jobs.pop_front();
      }
      lock.unlock();
      try {
        if (job) job();
        if (Clock::now() < due) continue;
        due = Clock::now() + std::chrono::seconds(1);
        if (options.each_second) options.each_second();
      } catch (const std::exception&) {
        // Out of memory or threads. The next round may do better.
      }
    }
    lock.unlock();
    if (options.last) options.last();
    lock.lock();
    has_ended = true;
    changed.notify_all();
  }

  const Options options;

  /// Guards what follows.
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Job> jobs;
  bool is_ready = false;
  bool is_abandoned = false;
  bool is_finishing = false;
  bool has_ended = false;
};

TableThread::TableThread(const Options& options) : state_(std::make_shared<State>(options)) {
  if (options.table == Table::own) {
    {
      const base::StandardNumbersHeld held;
      unwind::prepare();
    }
    thread_ = base::start_own_thread(options.name, [state = state_] {
      try {
        if (!leave_hosts_table()) keep_to_high_numbers();
      } catch (const std::bad_alloc&) {
        keep_to_high_numbers();
      }
      state->run();
    });
    std::unique_lock lock(state_->mutex);
    if (state_->changed.wait_for(lock, patience_with_the_kernel, [this] { return state_->is_ready; })) return;
    state_->is_abandoned = true;
    lock.unlock();
    thread_.detach();
    keep_to_high_numbers();
    state_ = std::make_shared<State>(options);
  }
  thread_ = base::start_own_thread(options.name, [state = state_] { state->run(); });
}

TableThread::~TableThread() { finish(std::chrono::seconds(0)); }

void TableThread::post(Job job) const {
  const std::lock_guard lock(state_->mutex);
  if (state_->is_finishing) throw Finished();
  state_->jobs.push_back(std::move(job));
  state_->changed.notify_all();
}

void TableThread::call(const Job& job) const {
  Outcome outcome;
  post([&job, ticket = outcome.ticket()] { ticket->run(job); });
  outcome.wait();
}

void TableThread::call_aside(const std::string& name, const Job& job) const {
  Outcome outcome;
  post([&name, &job, ticket = outcome.ticket()] {
    ticket->run([&] { base::start_own_thread(name, [&job, ticket] { ticket->run(job); }).detach(); });
  });
  outcome.wait();
}

void TableThread::start(const std::string& name, Job job) const {
  post([name, job = std::move(job)] {
    try {
      base::start_own_thread(name, job).detach();
    } catch (const std::exception&) {
      job();
    }
  });
}

void TableThread::finish(std::optional<std::chrono::seconds> patience) noexcept {
  std::unique_lock lock(state_->mutex);
  state_->is_finishing = true;
  state_->changed.notify_all();
  const auto is_over = [this] { return state_->has_ended || !thread_.joinable(); };
  if (!patience) state_->changed.wait(lock, is_over);
  state_->changed.wait_for(lock, patience.value_or(std::chrono::seconds(0)), is_over);
  // A thread that has ended needs the mutex no more.
  if (thread_.joinable()) state_->has_ended ? thread_.join() : thread_.detach();
  state_->changed.notify_all();
}

}  // namespace threadvitals::monitor
