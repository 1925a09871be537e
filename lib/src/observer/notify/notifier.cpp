#include "observer/notify/notifier.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "observer/base/own_thread.hpp"
#include "observer/notify/open_alerts.hpp"

namespace threadvitals::notify {
namespace {

constexpr std::chrono::seconds review_period{1};
constexpr std::chrono::seconds longest_retry_pause{30};
constexpr std::chrono::seconds patience_at_the_end{5};
constexpr int attempts_at_the_end = 3;
constexpr std::chrono::milliseconds pause_at_the_end{500};

std::string own_host_name() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return host.data();
}

}  // namespace

/// Shared with the thread, which is left behind if Alertmanager hangs at the end.
struct Notifier::State {
  State(NotifierOptions given, std::chrono::milliseconds incident_interval, Statuses given_statuses,
        base::Log& given_log)
      : options(std::move(given)),
        statuses(std::move(given_statuses)),
        log(&given_log),
        sender{.host = own_host_name(), .labels = options.labels},
        alerts(incident_interval) {}

  /// With `review_mutex` held.
  void review() {
    if (const std::lock_guard lock(mutex); !statuses || !alerts.needs_review()) return;
    const std::vector<model::ProcessStatus> all = statuses();
    const std::lock_guard lock(mutex);
    alerts.review(all, base::Clock::now());
  }

  /// False if a post failed.
  bool post_due() {
    std::unique_lock lock(mutex);
    const std::vector<Alert> due = alerts.take_due(base::Clock::now(), std::chrono::system_clock::now());
    if (due.empty()) return true;
    const std::string json = alerts_json(due, sender);
    lock.unlock();
    const std::string failure = options.post(json);
    lock.lock();
    alerts.settle(failure.empty(), base::Clock::now());
    if (std::exchange(last_failure, failure) != failure && log != nullptr) {
      if (failure.empty()) {
        log->info("Alertmanager at " + options.shown_url + " takes alerts again");
      } else {
        log->warning("Cannot post to Alertmanager at " + options.shown_url + ": " + failure +
                     ". It will be tried again");
      }
    }
    return failure.empty();
  }

  /// False once it must stop.
  bool wait_for_round() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return is_stopping || alerts.needs_review(); });
    changed.wait_for(lock, review_period, [this] { return is_stopping || has_news; });
    has_news = false;
    return !is_stopping;
  }

  void run() {
    std::chrono::seconds pause{0};
    base::Clock::time_point next_attempt;
    while (wait_for_round()) try {
        if (const std::lock_guard lock(review_mutex); statuses) review();
        if (base::Clock::now() < next_attempt) continue;
        pause =
            post_due() ? std::chrono::seconds(0) : std::clamp(pause * 2, review_period, longest_retry_pause);
        next_attempt = base::Clock::now() + pause;
      } catch (const std::exception&) {
        // Out of memory. The next round may do better.
      }
  }

  void post_the_rest() {
    for (int attempt = 1; !post_due() && attempt < attempts_at_the_end; ++attempt) {
      std::unique_lock lock(mutex);
      if (changed.wait_for(lock, pause_at_the_end, [this] { return log == nullptr; })) return;
    }
  }

  const NotifierOptions options;

  /// Guards `statuses`, is held while that is called, and is taken before `mutex`.
  std::mutex review_mutex;
  Statuses statuses;

  /// Guards what follows.
  std::mutex mutex;
  std::condition_variable changed;
  /// Null once the `Notifier` has gone.
  base::Log* log;
  Sender sender;
  OpenAlerts alerts;
  std::string last_failure;
  bool has_news = false;
  bool is_stopping = false;
  bool has_ended = false;
};

Notifier::Notifier(NotifierOptions options, std::chrono::milliseconds incident_interval, Statuses statuses,
                   base::Log& log)
    : state_(std::make_shared<State>(std::move(options), incident_interval, std::move(statuses), log)),
      thread_(base::start_own_thread("tv-notify", [state = state_] {
        state->run();
        state->post_the_rest();
        const std::lock_guard lock(state->mutex);
        state->has_ended = true;
        state->changed.notify_all();
      })) {}

Notifier::~Notifier() {
  stop_reviewing();
  std::unique_lock lock(state_->mutex);
  state_->is_stopping = true;
  state_->changed.notify_all();
  const bool has_ended =
      state_->changed.wait_for(lock, patience_at_the_end, [this] { return state_->has_ended; });
  if (!has_ended || (!state_->last_failure.empty() && !state_->alerts.empty()))
    state_->log->warning("Alertmanager has not taken the last alerts, and is not waited for");
  state_->log = nullptr;
  state_->changed.notify_all();
  lock.unlock();
  has_ended ? thread_.join() : thread_.detach();
}

void Notifier::add(const model::IncidentEntry& incident, std::string file) {
  const std::lock_guard lock(state_->mutex);
  state_->alerts.add(incident, std::move(file), base::Clock::now());
  state_->has_news = true;
  state_->changed.notify_all();
}

void Notifier::set_url(std::string url) {
  const std::lock_guard lock(state_->mutex);
  state_->sender.url = std::move(url);
}

void Notifier::stop_reviewing() noexcept {
  const std::lock_guard lock(state_->review_mutex);
  try {
    state_->review();
  } catch (const std::exception&) {
    // Out of memory. The alerts end by themselves.
  }
  state_->statuses = nullptr;
}

model::Notifications Notifier::counts(const std::string& process) const {
  const std::lock_guard lock(state_->mutex);
  return state_->alerts.counts(process);
}

void Notifier::forget(const std::string& process) {
  const std::lock_guard lock(state_->mutex);
  state_->alerts.forget(process);
}

}  // namespace threadvitals::notify
