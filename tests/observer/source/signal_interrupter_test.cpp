#include "observer/source/live/signal_interrupter.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "observer/source/live/signal_handler.hpp"
#include "support/forked.hpp"

namespace threadvitals::live {
namespace {

using namespace std::chrono_literals;

/// A thread that holds all signals back until `let_signals_in`.
class DeafThread {
 public:
  DeafThread() : id_(started_.get_future().get()) {}

  Interruption interrupt(std::chrono::milliseconds limit,
                         const std::function<bool(pid_t)>& still_wanted) const {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    return SignalInterrupter({}).interrupt({::getpid(), {&id_, 1}, {}, still_wanted, deadline}).at(0);
  }

  void let_signals_in() { listen_.set_value(); }
  void finish() {
    end_.set_value();
    thread_.join();
  }

 private:
  std::promise<pid_t> started_;
  std::promise<void> listen_, end_;
  std::thread thread_{[this] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    started_.set_value(::gettid());
    listen_.get_future().wait();
    ::pthread_sigmask(SIG_UNBLOCK, &all, nullptr);
    end_.get_future().wait();
  }};
  pid_t id_;
};

bool no_slot_is_in_use() {
  return std::all_of(signal_slots.begin(), signal_slots.end(),
                     [](const SignalSlot& slot) { return slot.word == SignalSlot::free; });
}

TEST_CASE("a signal that comes after its request was given up does nothing") {
  DeafThread thread;
  const Interruption outcome = thread.interrupt(1ms, [](pid_t) { return true; });
  CHECK(outcome.problem == "it did not answer the dump signal in time");
  const auto answers = signal_answers.load();
  thread.let_signals_in();
  thread.finish();
  CHECK(signal_answers == answers);
  CHECK(no_slot_is_in_use());
}

TEST_CASE("a late signal does not spoil the next request") {
  DeafThread thread;
  CHECK_FALSE(thread.interrupt(1ms, [](pid_t) { return true; }).copy);
  const Interruption outcome = thread.interrupt(2min, [&](pid_t) { return thread.let_signals_in(), true; });
  thread.finish();
  CHECK_FALSE(outcome.copy.value().bytes.empty());
  CHECK(no_slot_is_in_use());
}

TEST_CASE("a signal that is pending at execve does not kill the new program") {
  const test::Outcome outcome = test::forked([] {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, nullptr);
    const pid_t self = ::getpid();
    SignalInterrupter(SIGRTMIN).interrupt({self, {&self, 1}, {}, [](pid_t) { return true; }, {}});
    sigset_t pending;
    if (::sigpending(&pending) != 0 || ::sigismember(&pending, SIGRTMIN) != 1) return 1;
    // `env` unblocks the signals that it resets.
    return ::execlp("env", "env", "--default-signal", "true", nullptr);
  });
  CHECK(outcome.status == 0);
}

TEST_CASE("no signal goes to a thread that blocks it, even while glibc blocks all") {
  SignalInterrupter interrupter({});
  CHECK(interrupter.obstacle({.blocked_signals = 0}).empty());
  CHECK_FALSE(interrupter.obstacle({.blocked_signals = ~std::uint64_t{0}}).empty());
}

}  // namespace
}  // namespace threadvitals::live
