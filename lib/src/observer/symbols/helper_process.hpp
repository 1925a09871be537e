#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Work whose time and memory a file can dictate is done by a short-lived process: see helper/main.cpp.

namespace threadvitals::symbols {

/// The open files that the helper is given; negative for none.
struct HelperFiles {
  int debug_file = -1;
  int shared_debug_file = -1;
};

class HelperAnswer {
 public:
  HelperAnswer(std::string output, std::string failure)
      : output_(std::move(output)), failure_(std::move(failure)) {}

  /// Nothing once the whole fields are used up. After a failure, those before it are still good.
  std::optional<std::string_view> next_field();
  /// Why the helper did not finish, as a clause; empty if it did.
  const std::string& failure() const { return failure_; }

 private:
  std::string output_;
  std::size_t used_ = 0;
  std::string failure_;
};

/// Takes no lock of the host's or of the loader's. Any thread may call this.
HelperAnswer run_helper(std::vector<std::string> arguments, HelperFiles files,
                        std::chrono::steady_clock::time_point deadline);

}  // namespace threadvitals::symbols
