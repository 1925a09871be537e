#include <doctest/doctest.h>

#include "observer/staged.hpp"
#include "observer/targets/streaming_calls.hpp"

namespace threadvitals::test {
namespace {

void dump_2000_times(pid_t pid, const snapshot::Request& request) {
  snapshot::Snapshotter snapshotter({.pid = pid});
  int stacks = 0;
  for (int i = 0; i < 2000; ++i) {
    for (const model::Thread& thread : snapshotter.take(request, {}).threads)
      stacks += thread.stack_complete ? 1 : 0;
  }
  MESSAGE("complete stacks, of 6,000: ", stacks);
  CHECK(stacks > 2000);
}

TEST_CASE("2,000 dumps of streaming threads cause no EINTR and no short write") {
  snapshot::Request request;
  SUBCASE("with perf") {
    if (!perf_is_allowed()) return;
  }
  SUBCASE("without perf") { request.use_perf = false; }
  {
    const StreamingCalls calls;
    dump_2000_times(::getpid(), request);
    CHECK(calls.spoiled() == 0);
    CHECK(calls.made() > 100);
  }
  Staged target({built("restless"), "streaming"}, false);
  dump_2000_times(target.pid(), request);
  CHECK(target.finish().out == "0\n");
}

}  // namespace
}  // namespace threadvitals::test
