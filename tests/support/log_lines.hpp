#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace threadvitals::test {

/// A log sink that keeps its lines. Copies share them, and any thread may use one.
class LogLines {
 public:
  template <class Level>
  void operator()(Level, std::string_view line) const {
    const std::lock_guard lock(shared_->mutex);
    shared_->lines.emplace_back(line);
  }

  std::size_t count(std::string_view part = {}) const {
    const std::lock_guard lock(shared_->mutex);
    return std::count_if(shared_->lines.begin(), shared_->lines.end(),
                         [part](const std::string& line) { return line.find(part) != std::string::npos; });
  }

  std::string text() const {
    const std::lock_guard lock(shared_->mutex);
    std::string all;
    for (const std::string& line : shared_->lines) all += line + '\n';
    return all;
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::vector<std::string> lines;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace threadvitals::test
