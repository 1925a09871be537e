// Keeps a periodic job going.
//
//   tv::Periodic sweeper = pool.every(30s, tv::TaskOptions{.label = "sweep"}, [&] { cache.sweep(); });
#pragma once

#include <threadvitals/detail/needs_cpp20.hpp>

#include <memory>
#include <utility>

#include <threadvitals/detail/export.h>

namespace threadvitals {

namespace pool {
class PeriodicJob;
}

/// Move-only, and may outlive its pool. One thread at a time may use it.
class THREADVITALS_EXPORT Periodic {
 public:
  Periodic() = default;
  Periodic(Periodic&& other) noexcept = default;
  Periodic& operator=(Periodic&& other) noexcept {
    if (this != &other) {
      cancel();
      job_ = std::move(other.job_);
    }
    return *this;
  }
  ~Periodic() { cancel(); }

  /// Ends the job. It triggers the stop token of a run that is under way and waits for that run, unless it
  /// is called from it. So what the function refers to may be destroyed afterwards.
  void cancel() noexcept;

 private:
  friend class ThreadPool;
  explicit Periodic(std::shared_ptr<pool::PeriodicJob> job) : job_(std::move(job)) {}

  std::shared_ptr<pool::PeriodicJob> job_;
};

}  // namespace threadvitals
