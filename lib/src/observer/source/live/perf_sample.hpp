#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>

#include "observer/source/stack_copy.hpp"

namespace threadvitals::live {

/// A request to the kernel for one copy of a thread's registers and stack, made the next time that the thread
/// is on a CPU. The copy is made in a timer interrupt, so unlike a signal it cuts no system call short.
class PerfSample {
 public:
  /// Nothing if the kernel refuses, with the reason in `errno`: ENOMEM if it may agree once other requests
  /// have ended.
  static std::optional<PerfSample> request(pid_t thread);

  /// Nothing until the thread has run. The copy is at most 60 KiB, and ends at a page that is not resident.
  std::optional<source::StackCopy> take() const;

 private:
  struct Unmap {
    void operator()(std::byte* ring) const;
  };

  explicit PerfSample(std::byte* ring) : ring_(ring) {}

  /// The mapping keeps the event alive, so a request holds no descriptor.
  std::unique_ptr<std::byte, Unmap> ring_;
};

}  // namespace threadvitals::live
