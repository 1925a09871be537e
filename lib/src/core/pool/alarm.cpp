#include "core/pool/alarm.hpp"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <system_error>
#include <utility>

#include "core/threading/thread_start.hpp"
#include "core/threading/worker_signals.hpp"
#include "ledger/per_process.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {

/// It is never destroyed, so `exit` need not stop its thread.
class Alarm::Timer {
 public:
  void add(Alarm& alarm) {
    const std::lock_guard lock(mutex_);
    if (!has_thread_) {
      pthread_t thread{};
      if (const int error = start_masked_thread(thread, 0, &thread_main, this))
        throw std::system_error(error, std::generic_category());
      ::pthread_detach(thread);
      has_thread_ = true;
    }
    alarm.place_ = alarms_.emplace(Time::max(), &alarm);
  }

  void remove(Alarm& alarm) noexcept {
    const ledger::Uncancellable uncancellable;
    std::unique_lock lock(mutex_);
    rung_.wait(lock, [&] { return ringing_ != &alarm; });
    alarms_.erase(alarm.place_);
    if (alarms_.empty()) changed_.notify_one();
  }

  void set(Alarm& alarm, Time time) noexcept {
    const std::lock_guard lock(mutex_);
    if (time < alarms_.begin()->first) changed_.notify_one();
    move(alarm, time);
  }

 private:
  static void* thread_main(void* self) {
    ::pthread_setname_np(::pthread_self(), "tv-timer");
    const WorkerSignals::Outsider outsider;
    static_cast<Timer*>(self)->run();
    return nullptr;
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (!alarms_.empty()) {
      const auto [time, alarm] = *alarms_.begin();
      if (time == Time::max()) {
        changed_.wait(lock);
      } else if (time > std::chrono::steady_clock::now()) {
        changed_.wait_until(lock, time);
      } else {
        move(*alarm, Time::max());
        ringing_ = alarm;
        lock.unlock();
        alarm->ring_();
        lock.lock();
        ringing_ = nullptr;
        rung_.notify_all();
      }
    }
    has_thread_ = false;
  }

  void move(Alarm& alarm, Time time) noexcept {
    auto node = alarms_.extract(alarm.place_);
    node.key() = time;
    alarm.place_ = alarms_.insert(std::move(node));
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable rung_;
  std::multimap<Time, Alarm*> alarms_;
  const Alarm* ringing_ = nullptr;
  bool has_thread_ = false;
};

Alarm::Alarm(std::function<void()> ring) : timer_(ledger::PerProcess<Timer>::get()), ring_(std::move(ring)) {
  timer_.add(*this);
}

Alarm::~Alarm() { timer_.remove(*this); }

void Alarm::set(Time time) noexcept { timer_.set(*this, time); }

}  // namespace threadvitals::pool
