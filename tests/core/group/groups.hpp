// What the tests of executor groups share.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include <threadvitals/executor_group.hpp>

#include "core/pools.hpp"

using Numbers = std::vector<int>;
using NumberGroup = tv::ExecutorGroup<int>;

/// Messages with a meaning to `Journal::handler`.
inline constexpr int blocker = -1;
inline constexpr int poison = -2;

inline Numbers range(int first, int last) {
  Numbers numbers(last - first + 1);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

inline void send(NumberGroup& group, const std::string& key, const Numbers& messages) {
  for (const int message : messages) group.execute(key, message);
}

inline tv::Recovery halt_quietly(const tv::Failure<int>& /*failure*/) { return tv::Recovery::halt(); }

/// Writes down every call of a handler.
class Journal {
 public:
  struct Call {
    std::string key;
    std::size_t lane;
    Numbers messages;
    bool threw;
  };

  /// Waits at the gate for a blocker. Throws for poison, until that is cured.
  auto handler() {
    return [this](tv::Batch<int> batch) {
      const Numbers messages(batch.messages.begin(), batch.messages.end());
      const auto holds = [&](int message) {
        return std::count(messages.begin(), messages.end(), message) > 0;
      };
      if (holds(blocker)) gate.pass();
      const std::lock_guard lock(mutex_);
      calls_.push_back({std::string(batch.key), batch.lane, messages, holds(poison) && !cured});
      if (calls_.back().threw) throw std::runtime_error("no such column");
    };
  }

  /// Returns once a lane is held at the gate with that key.
  void block(NumberGroup& group, const std::string& key) {
    group.execute(key, blocker);
    gate.await(++blocked_);
  }

  std::vector<Call> calls() const {
    const std::lock_guard lock(mutex_);
    return calls_;
  }

  std::vector<Numbers> batches(const std::string& key) const {
    std::vector<Numbers> found;
    for (const Call& call : calls()) {
      if (call.key == key) found.push_back(call.messages);
    }
    return found;
  }

  /// Without the blockers.
  Numbers handled(const std::string& key) const {
    Numbers found;
    for (const Call& call : calls()) {
      if (call.key == key && !call.threw)
        found.insert(found.end(), call.messages.begin(), call.messages.end());
    }
    std::erase(found, blocker);
    return found;
  }

  Gate gate;
  std::atomic<bool> cured{false};

 private:
  mutable std::mutex mutex_;
  std::vector<Call> calls_;
  std::size_t blocked_ = 0;
};
