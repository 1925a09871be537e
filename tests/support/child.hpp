#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace threadvitals::test {

/// The path of a program built by this project.
std::string built(std::string_view program);

struct Outcome {
  int status = 0;  ///< The exit status, or 128 plus the signal.
  std::string out;
  std::string err;
};

/// A process that a test started and meets on pipes. It is killed with this object, or with the
/// thread that made it. Waits throw after two minutes, so that a hang is a failure.
class Child {
 public:
  /// `environment` holds NAME=VALUE entries to add.
  explicit Child(const std::vector<std::string>& command, const std::vector<std::string>& environment = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  void write_line(std::string_view line) const;
  /// The next line of standard output. Throws, quoting standard error, if there is none.
  std::string read_line();
  /// What it has written to standard error so far.
  std::string errors() const;
  /// Closes its standard input and waits for its end.
  Outcome finish();

 private:
  bool read_more();

  pid_t pid_ = -1;
  int in_ = -1;
  int out_ = -1;
  int err_ = -1;
  std::string unread_;
  std::optional<int> status_;
};

inline Outcome run(const std::vector<std::string>& command,
                   const std::vector<std::string>& environment = {}) {
  return Child(command, environment).finish();
}

}  // namespace threadvitals::test
