#include "observer/source/live/denial.hpp"

#include "observer/observed.hpp"

namespace threadvitals::test {
namespace {

using live::explain;

TEST_CASE("each cause of a denial has its own remedy") {
  CHECK(
      explain(
          {.process = "nginx (pid 812)", .owner = "www-data", .observer = "deploy", .same_user = false}) ==
      "Cannot read the stacks of nginx (pid 812): permission denied. It runs as www-data and you are deploy. "
      "Run as that user or root, or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.");
  CHECK_FALSE(holds(explain({.same_user = false, .dumpable = false}), "that user"));
  CHECK(holds(explain({.observer = "root", .same_user = false}), "container"));
  CHECK(holds(explain({.same_group = false}), "another group"));
  CHECK(holds(explain({.dumpable = false}), "changed its user"));
  CHECK(holds(explain({.yama_scope = 1}), "THREADVITALS_ALLOW_AGENT=1"));
  CHECK(holds(explain({.yama_scope = 2}), "ptrace_scope is 2"));
  CHECK(holds(explain({.same_user = false, .yama_scope = 3}), "until the next boot"));
  CHECK(holds(explain({.memory_readable = true}), "--thorough"));
  CHECK(holds(explain({}), "seccomp"));
}

}  // namespace
}  // namespace threadvitals::test
