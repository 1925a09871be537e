// Other pools, bare, each behind `execute`.
#pragma once

#include <concurrentqueue/blockingconcurrentqueue.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "support/child.hpp"

namespace threadvitals::bench {

class AsioPool {
 public:
  explicit AsioPool(int workers) : pool_(workers) {}
  void execute(auto function) { asio::post(pool_, std::move(function)); }

 private:
  asio::thread_pool pool_;
};

class TbbPool {
 public:
  explicit TbbPool(int workers)
      : limit_(tbb::global_control::max_allowed_parallelism, workers + 1), arena_(workers, 0) {}
  void execute(auto function) { arena_.enqueue(std::move(function)); }

 private:
  tbb::global_control limit_;
  tbb::task_arena arena_;
};

class MoodycamelPool {
 public:
  explicit MoodycamelPool(int workers) : threads_(workers) {
    for (std::jthread& thread : threads_) {
      thread = std::jthread([this] {
        for (std::function<void()> task; queue_.wait_dequeue(task), task;) task();
      });
    }
  }
  ~MoodycamelPool() {
    for (std::size_t i = 0; i < threads_.size(); ++i) queue_.enqueue(nullptr);
  }
  void execute(auto function) { queue_.enqueue(std::move(function)); }

 private:
  moodycamel::BlockingConcurrentQueue<std::function<void()>> queue_;
  std::vector<std::jthread> threads_;
};

/// The JDK's ThreadPoolExecutor, in one JVM that stays warm. See JdkPool.java for the requests.
class Jdk {
 public:
  /// 0 if there is no JDK.
  double run(const std::string& request) {
    if (!present_) return 0;
    java_.write_line(request);
    return std::stod(java_.read_line());
  }

 private:
  test::Child java_{{"sh", "-c", "command -v javac >/dev/null && exec java \"$0\"; echo absent",
                     THREADVITALS_SOURCE_DIR "/bench/pool/JdkPool.java"}};
  bool present_ = java_.read_line() == "ready";
};

}  // namespace threadvitals::bench
