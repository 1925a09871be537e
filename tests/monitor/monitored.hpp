#pragma once

#include <doctest/doctest.h>

#include <future>
#include <latch>
#include <mutex>
#include <threadvitals/threadvitals.hpp>

#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/log_lines.hpp"
#include "support/scrape.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {

/// A real Monitor named "shop" on a free port, with a folder of its own.
class Monitored {
 public:
  Monitored() {
    options.listen = "127.0.0.1:0";
    options.process = "shop";
    options.dump_directory = folder.path() / "made/on/demand";
    options.log_sink = log;
    options.on_incident = [this](const Incident& incident) {
      const std::lock_guard lock(mutex_);
      incidents_.push_back(incident);
    };
  }
  ~Monitored() { monitor.reset(); }

  void start() { monitor.emplace(options); }

  Reply get(const std::string& path) const {
    return fetch("http://127.0.0.1:" + std::to_string(monitor->port()) + path);
  }

  double metric(const std::string& name, const std::string& labels = "") const {
    return value_in(get("/metrics").body, name, {"process=\"shop\"", labels});
  }

  std::vector<Incident> incidents() const {
    const std::lock_guard lock(mutex_);
    return incidents_;
  }

  /// Waits for the callback's nth call, counting from 1.
  Incident incident(std::size_t number) const {
    REQUIRE_MESSAGE(eventually([&] { return incidents().size() >= number; }), log.text());
    return incidents()[number - 1];
  }

  ScratchFolder folder;
  LogLines log;
  MonitorOptions options;
  std::optional<Monitor> monitor;

 private:
  mutable std::mutex mutex_;
  std::vector<Incident> incidents_;
};

/// A hand-off pool whose every worker holds a task, labelled "task 1" and so on, until `release`.
class FullPool {
 public:
  FullPool(const std::string& name, int threads)
      : started_(threads), pool(PoolOptions::fixed(name, threads, 0)) {
    for (int number = 1; number <= threads; ++number) {
      pool.execute("task " + std::to_string(number), [this] {
        started_.count_down();
        gate_.wait();
      });
    }
    started_.wait();
  }
  ~FullPool() { release(); }

  void reject() {
    REQUIRE_FALSE(pool.try_execute([] {}));
  }

  void release() {
    if (!std::exchange(released_, true)) opener_.set_value();
  }

 private:
  std::latch started_;
  std::promise<void> opener_;
  const std::shared_future<void> gate_ = opener_.get_future();
  bool released_ = false;

 public:
  /// Last, so that it joins its workers first.
  ThreadPool pool;
};

inline std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace threadvitals::test
