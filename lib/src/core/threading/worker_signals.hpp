#pragma once

#include <pthread.h>

#include <csignal>
#include <utility>

namespace threadvitals::pool {

/// The signal mask for a pool's next worker. That is the mask of the thread that starts it, as for any
/// thread, unless an outsider starts it. The library's own threads block every signal, and a worker that
/// inherited that could not be interrupted for its stack, and would pass the mask on to the programs it runs.
class WorkerSignals {
 public:
  /// While one exists, the workers that this thread starts get the same mask as the pool's last worker.
  class Outsider {
   public:
    Outsider() noexcept : was_outsider_(std::exchange(is_outsider_, true)) {}
    Outsider(const Outsider&) = delete;
    Outsider& operator=(const Outsider&) = delete;
    ~Outsider() { is_outsider_ = was_outsider_; }

   private:
    const bool was_outsider_;
  };

  WorkerSignals() noexcept { ::pthread_sigmask(SIG_BLOCK, nullptr, &mask_); }

  /// Call it under the pool's lock.
  const sigset_t& for_new_worker() noexcept {
    if (!is_outsider_) ::pthread_sigmask(SIG_BLOCK, nullptr, &mask_);
    return mask_;
  }

 private:
  static inline thread_local bool is_outsider_ = false;
  sigset_t mask_{};
};

}  // namespace threadvitals::pool
