#include "observer/notify/notifier.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "observer/base/own_thread.hpp"

namespace threadvitals::notify {

using namespace std::chrono_literals;

/// The way to one Alertmanager. Shared with its thread, which is left behind if a post hangs at the end.
struct Notifier::Channel {
  Channel(Receiver to, Sender from, std::chrono::milliseconds incident_interval, base::Log& given_log)
      : receiver(std::move(to)), log(&given_log), sender(std::move(from)), alerts(incident_interval) {}

  /// False if a post failed.
  bool post_due() try {
    std::unique_lock lock(mutex);
    const std::vector<Alert> due = alerts.take_due(base::Clock::now(), std::chrono::system_clock::now());
    if (due.empty()) return true;
    const std::string json = alerts_json(due, sender);
    lock.unlock();
    const std::string failure = receiver.post(json);
    lock.lock();
    alerts.settle(failure.empty(), base::Clock::now());
    if (std::exchange(last_failure, failure) == failure || log == nullptr) return failure.empty();
    const std::string who = "Alertmanager at " + receiver.shown_url;
    failure.empty() ? log->info(who + " takes alerts again")
                    : log->warning("Cannot post to " + who + ": " + failure + ". It will be tried again");
    return failure.empty();
  } catch (const std::exception&) {
    return false;  // Out of memory. The next round may do better.
  }

  /// News ends the wait, unless it is a pause after a failure. False once it must stop.
  bool wait_for_round(std::chrono::seconds pause) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return is_stopping || !alerts.empty(); });
    changed.wait_for(lock, std::max(pause, 1s), [&] { return is_stopping || (has_news && pause == 0s); });
    has_news = false;
    return !is_stopping;
  }

  void run() {
    for (auto pause = 0s; wait_for_round(pause);) pause = post_due() ? 0s : std::clamp(pause * 2, 1s, 30s);
    for (int attempt = 1; !post_due() && attempt < 3; ++attempt) {
      std::unique_lock lock(mutex);
      if (changed.wait_for(lock, 500ms, [this] { return log == nullptr; })) break;
    }
    const std::lock_guard lock(mutex);
    has_ended = true;
    changed.notify_all();
  }

  const Receiver receiver;
  /// Only the `Notifier` uses it.
  std::thread thread;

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

template <class Use>
void Notifier::each(const Use& use) const {
  for (const std::shared_ptr<Channel>& channel : channels_) {
    const std::lock_guard lock(channel->mutex);
    use(*channel);
  }
}

// It delegates, so that the destructor ends the first threads if a later one cannot be started.
Notifier::Notifier(const NotifierOptions& options, std::chrono::milliseconds incident_interval,
                   base::Log& log)
    : Notifier() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  channels_.reserve(options.receivers.size());
  for (const Receiver& receiver : options.receivers) {
    auto channel = std::make_shared<Channel>(receiver, Sender{.host = host.data(), .labels = options.labels},
                                             incident_interval, log);
    channel->thread = base::start_own_thread("tv-notify", [channel] { channel->run(); });
    channels_.push_back(std::move(channel));
  }
}

Notifier::~Notifier() {
  each([](Channel& channel) {
    channel.is_stopping = true;
    channel.changed.notify_all();
  });
  const base::Clock::time_point deadline = base::Clock::now() + 5s;
  for (const std::shared_ptr<Channel>& channel : channels_) {
    std::unique_lock lock(channel->mutex);
    const bool has_ended = channel->changed.wait_until(lock, deadline, [&] { return channel->has_ended; });
    if (!has_ended || (!channel->last_failure.empty() && !channel->alerts.empty()))
      channel->log->warning("Alertmanager has not taken the last alerts, and is not waited for");
    channel->log = nullptr;
    channel->changed.notify_all();
    lock.unlock();
    has_ended ? channel->thread.join() : channel->thread.detach();
  }
}

void Notifier::add(const model::IncidentEntry& incident, const std::string& file) {
  each([&](Channel& channel) {
    channel.alerts.add(incident, file, base::Clock::now());
    channel.has_news = true;
    channel.changed.notify_all();
  });
}

void Notifier::follow(const std::string& process, std::span<const model::HeldFinding> holding,
                      Change change) {
  each([&](Channel& channel) {
    channel.alerts.follow(process, holding, change, base::Clock::now(), std::chrono::system_clock::now());
  });
}

void Notifier::follow(const std::string& process, const model::PoolEvents& events) {
  for (const model::Exhaustion& event : events.exhaustions)
    each([&](Channel& channel) {
      channel.alerts.note_rejection(process, event.pool.name, base::Clock::now());
    });
}

void Notifier::set_url(const std::string& url) {
  each([&](Channel& channel) { channel.sender.url = url; });
}

model::Notifications Notifier::counts(const std::string& process) const {
  model::Notifications sum;
  each([&](Channel& channel) {
    const model::Notifications& one = channel.alerts.counts[process];
    sum = {sum.sent + one.sent, sum.failed + one.failed, sum.dropped + one.dropped};
  });
  return sum;
}

void Notifier::forget(const std::string& process) {
  each([&](Channel& channel) { channel.alerts.counts.erase(process); });
}

}  // namespace threadvitals::notify
