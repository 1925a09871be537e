#include "observer/source/live/running_watch.hpp"

#include <doctest/doctest.h>

namespace threadvitals::live {
namespace {

using namespace std::chrono_literals;
using Verdict = RunningWatch::Verdict;

/// Looks at a thread every millisecond, and returns the first verdict and when it came.
std::pair<Verdict, int> first_verdict(RunningWatch::Look look, int sleeps_every, bool in_kernel) {
  RunningWatch watch;
  for (int millisecond = 0; millisecond < 500; ++millisecond) {
    if (const Verdict verdict = watch.judge(look); verdict != Verdict::undecided)
      return {verdict, millisecond};
    look.time += 1ms;
    look.cpu += 1ms;
    if (millisecond % 10 == 9) ++(in_kernel ? look.system_ticks : look.user_ticks);
    if (sleeps_every != 0 && millisecond % sleeps_every == sleeps_every - 1) ++look.voluntary_switches;
  }
  return {Verdict::undecided, 500};
}

TEST_CASE("only a thread that is plainly computing may be interrupted") {
  const RunningWatch::Look cruncher{.cpu = 5s, .voluntary_switches = 1, .user_ticks = 500};
  const RunningWatch::Look server{
      .cpu = 5s, .voluntary_switches = 90'000, .user_ticks = 250, .system_ticks = 250};
  CHECK(first_verdict(cruncher, 0, false) == std::pair(Verdict::computes, 2));
  CHECK(first_verdict(server, 0, false) == std::pair(Verdict::computes, 250));
  CHECK(first_verdict(server, 0, true).first == Verdict::makes_calls);
  CHECK(first_verdict(server, 5, false).first == Verdict::makes_calls);
  CHECK(first_verdict(server, 100, false).first == Verdict::makes_calls);
}

}  // namespace
}  // namespace threadvitals::live
