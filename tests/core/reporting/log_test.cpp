// Each test runs in a forked child, which starts with a whole minute's allowance of lines.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include <threadvitals/detail/observation.hpp>
#include <threadvitals/executor_group.hpp>

#include "core/pools.hpp"
#include "support/forked.hpp"

namespace {

void kill_workers(const std::string& name, int deaths) {
  tv::ThreadPool pool(tv::PoolOptions::fixed(name, 1, tv::unbounded));
  for (int i = 0; i < deaths; ++i) pool.execute([] { throw std::runtime_error("bad"); });
}

std::ptrdiff_t lines_in(const std::string& text) { return std::ranges::count(text, '\n'); }

}  // namespace

TEST_CASE("a storm of deaths is ten lines, and hides no other pool's") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    kill_workers("storm", 50);
    kill_workers("other", 1);
    return 0;
  });
  CHECK(lines_in(outcome.err) == 11);
  CHECK_HAS(outcome.err, "(further lines like this one are left out");
  CHECK_HAS(outcome.err, "of pool other died");
}

TEST_CASE("pools that come and go under new names write a hundred lines in all") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    for (int i = 0; i < 120; ++i) kill_workers("pool" + std::to_string(i), 1);
    return 0;
  });
  CHECK(lines_in(outcome.err) == 100);
  CHECK_HAS(outcome.err, "(further lines about any pool are left out");
}

TEST_CASE("a receiver gets every kind of line, and standard error none until it has gone") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    // With no room for a file, the next child's ledger cannot be shared.
    const rlimit no_files{};
    ::setrlimit(RLIMIT_FSIZE, &no_files);
    const tv::test::Outcome inner = tv::test::forked([] {
      std::string log;
      {
        const tv::detail::LogReceiver receiver([&](std::string_view line) { (log += line) += '\n'; });
        tv::PoolOptions options = tv::PoolOptions::fixed("hooked", 1, 1);
        options.on_worker_start = [] { throw 1; };
        tv::ThreadPool(options).execute([] {});
        tv::ExecutorGroup<int> group(
            {.lanes = 1}, [](tv::Batch<int>) { throw 2; },
            [](const tv::Failure<int>&) -> tv::Recovery { throw 3; });
        for (int key = 0; key < 200; ++key) group.execute(std::to_string(key), key);
      }
      kill_workers("later", 1);
      using tv::test::has;
      return lines_in(log) == 13 && has(log, "cannot share the ledger") &&
                     has(log, "on_worker_start of pool") && has(log, "on_failure of pool") &&
                     has(log, "had not handled (200)")
                 ? 0
                 : 1;
    });
    return inner.status == 0 && lines_in(inner.err) == 1 && tv::test::has(inner.err, "pool later died") ? 0
                                                                                                        : 1;
  });
  CHECK(outcome.status == 0);
}

TEST_CASE("a standard error that is full or has no reader neither blocks a worker nor ends the process") {
  for (const bool full : {true, false}) {
    CAPTURE(full);
    const tv::test::Outcome outcome = tv::test::forked([full] {
      std::array<int, 2> ends{};
      if (::pipe(ends.data()) != 0) return 1;
      if (full) {
        const std::vector<char> bytes(::fcntl(ends[1], F_GETPIPE_SZ));
        if (::write(ends[1], bytes.data(), bytes.size()) != std::ssize(bytes)) return 2;
      } else {
        ::close(ends[0]);
      }
      ::dup2(ends[1], STDERR_FILENO);
      kill_workers("unheard", 1);
      return 0;
    });
    CHECK(outcome.status == 0);
  }
}
