#include "observer/base/log.hpp"

#include <doctest/doctest.h>
#include <pthread.h>

#include <latch>
#include <stdexcept>

#include "support/eventually.hpp"
#include "support/gate.hpp"
#include "support/log_lines.hpp"

namespace threadvitals::test {

TEST_CASE("a sink gets printable lines at or above the level, all before the log has gone") {
  const LogLines lines;
  {
    base::Log log({.level = base::LogLevel::warning, .sink = lines});
    log.info("too low");
    log.warning("two\nlines {}");
    log.error("last");
  }
  CHECK(lines.text() == "two\\nlines {}\nlast\n");
}

TEST_CASE("a sink that hangs holds up no writer, and is told what it missed") {
  const LogLines lines;
  std::latch entered(1);
  std::latch released(1);
  base::Log log({.sink = [&](base::LogLevel level, std::string_view line) {
    if (line == "first") entered.count_down();
    released.wait();
    lines(level, line);
  }});
  log.info("first");
  entered.wait();
  for (int i = 0; i < 5000; ++i) log.info("more");
  released.count_down();
  CHECK(eventually([&] { return lines.count("more") == 1024; }));
  CHECK(lines.count("dropped 3976 lines") == 1);
}

TEST_CASE("a sink that throws, or ends its thread, loses only that line") {
  const LogLines lines;
  base::Log log({.sink = [&](base::LogLevel level, std::string_view line) {
    if (line == "throw") throw std::runtime_error("from the sink");
    if (line == "exit") ::pthread_exit(nullptr);
    lines(level, line);
  }});
  for (const char* line : {"throw", "exit", "still here"}) log.info(line);
  CHECK(eventually([&] { return lines.text() == "still here\n"; }));
}

TEST_CASE("an urgent line overtakes a flood that a stuck sink has let pile up") {
  Gate sink;
  const LogLines lines;
  base::Log log({.sink = [&](base::LogLevel level, std::string_view line) {
    sink.pass();
    lines(level, line);
  }});
  log.info("first");
  sink.await(1);
  for (int line = 0; line < 2000; ++line) log.info("flood");
  log.write(base::LogLevel::warning, "deadlock", {}, base::SerialQueue::Priority::urgent);
  sink.open();
  REQUIRE(eventually([&] { return lines.count("flood") == 1024; }));
  CHECK(lines.text().find("deadlock") < lines.text().find("flood"));
}

}  // namespace threadvitals::test
