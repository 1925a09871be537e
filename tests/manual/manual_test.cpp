// Runs each example of the manual in a process of its own, which must end, and with success.
#include <doctest/doctest.h>

#include <cstdio>
#include <cstdlib>

#include "manual/surroundings.hpp"
#include "support/forked.hpp"
#include "support/scratch_folder.hpp"

namespace {

template <class Example>
void check_ends() {
  const tv::test::ScratchFolder folder;
  const tv::test::Outcome outcome = tv::test::forked([&] {
    ::setenv("THREADVITALS_LISTEN", "127.0.0.1:0", 1);
    ::setenv("THREADVITALS_DUMP_DIRECTORY", folder.path().c_str(), 1);
    if (std::freopen("/dev/null", "r", stdin) == nullptr) return 1;
    Example().example();
    return 0;
  });
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
}

}  // namespace

#include "examples.inc"
