// The observer has few descriptors to spare, or none: in a host, they are the host's.

#include <sys/resource.h>

#include <algorithm>

#include "observer/staged.hpp"

namespace threadvitals::test {
namespace {

/// Leaves this process only so many free descriptors.
class SpareDescriptors {
 public:
  explicit SpareDescriptors(int spare) {
    ::getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit low{128, before_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &low);
    while (taken_.emplace_back(::dup(STDERR_FILENO))) {
    }
    taken_.resize(taken_.size() - 1 - spare);
  }
  ~SpareDescriptors() { ::setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
  std::vector<base::Descriptor> taken_;
};

model::Snapshot dump_with(int spare, const Staged& target, const snapshot::Request& request = patient()) {
  const SpareDescriptors few(spare);
  return target.dump(request);
}

TEST_CASE("a dump needs eight descriptors, however many threads there are") {
  const Staged target({built("restless"), "crowd", "300", "2"});
  const model::Snapshot snapshot = dump_with(8, target);
  CHECK(snapshot.notes.empty());
  CHECK(std::count_if(snapshot.threads.begin(), snapshot.threads.end(), [](const model::Thread& thread) {
          return thread.stack_complete && is_under(thread, "restless::");
        }) == 303);
}

TEST_CASE("with too few descriptors a dump says so, and neither loses a thread nor calls an owner gone") {
  const Staged target({built("waits_named")});
  int refused = 0, marked = 0;
  for (int spare = 0; spare < 8; ++spare) {
    CAPTURE(spare);
    model::Snapshot snapshot;
    try {
      snapshot = dump_with(spare, target);
    } catch (const std::runtime_error& error) {
      CHECK_MESSAGE(holds(error.what(), "Too many open files"), error.what());
      ++refused;
      continue;
    }
    CHECK(snapshot.threads.size() == threads_of(target.pid()).size());
    for (const model::Thread& thread : snapshot.threads) {
      marked += holds(thread.stack_problem, "ran out of descriptors") ? 1 : 0;
      const bool abandoned = thread.wait && thread.wait->confirmed && thread.wait->owner_id == 0;
      CHECK((!abandoned || thread.name == "orphan"));
    }
  }
  CHECK(refused > 0);
  CHECK(marked > 0);
}

}  // namespace
}  // namespace threadvitals::test
