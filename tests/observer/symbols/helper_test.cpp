// The helper process: how it is started, limited and ended.

#include <doctest/doctest.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <sstream>

#include "observer/staged.hpp"
#include "observer/symbols/helper/confinement.hpp"
#include "observer/symbols/hidden_child.hpp"
#include "support/contains.hpp"
#include "support/forked.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

/// Its ends are inherited across exec, as a careless host's are.
struct OpenPipe {
  OpenPipe() {
    int ends[2];
    REQUIRE(::pipe(ends) == 0);
    reader.reset(ends[0]);
    writer.reset(ends[1]);
  }

  /// Waits for data, or for the last writer to close it.
  bool wait_for(short event) const {
    pollfd watched{.fd = reader.get(), .events = event};
    return ::poll(&watched, 1, 120'000) == 1;
  }

  base::Descriptor reader, writer;
};

symbols::ChildEnd run_hidden(std::vector<std::string> arguments, int output,
                             std::chrono::nanoseconds limit = std::chrono::minutes(2)) {
  return symbols::run_hidden_child({.arguments = std::move(arguments),
                                    .descriptors = {output, output, output, output},
                                    .time_limit = limit});
}

TEST_CASE("a hidden child is killed at its time limit, and leaves nothing behind") {
  OpenPipe output;
  const auto end = run_hidden({"/bin/sleep", "1000"}, output.writer.get(), std::chrono::milliseconds(20));
  CHECK(end.timed_out);
  CHECK(end.status == SIGKILL);
  CHECK(::waitpid(-1, nullptr, WNOHANG | __WALL) == -1);
}

TEST_CASE("a hidden child's status and streams survive a host that ignores SIGCHLD and has closed its own") {
  const OpenPipe output;
  const Outcome outcome = forked([&] {
    std::signal(SIGCHLD, SIG_IGN);
    ::dup2(output.writer.get(), 0);
    ::dup2(output.reader.get(), 1);
    const auto end = symbols::run_hidden_child({.arguments = {"/bin/sh", "-c", "echo && exit 7"},
                                                .descriptors = {1, 0, 0, 0},
                                                .time_limit = std::chrono::minutes(1)});
    return WEXITSTATUS(end.status);
  });
  CHECK(outcome.status == 7);
}

TEST_CASE("a hidden child dies with its host") {
  OpenPipe output;
  let_other_threads_settle();
  const pid_t host = ::fork();
  if (host == 0) {
    run_hidden({"/bin/sh", "-c", "echo; exec /bin/sleep 1000"}, output.writer.get(),
               std::chrono::minutes(10));
    ::_exit(0);
  }
  REQUIRE(host > 0);
  output.writer.reset();
  CHECK(output.wait_for(POLLIN));
  ::kill(host, SIGKILL);
  ::waitpid(host, nullptr, 0);
  CHECK(output.wait_for(POLLHUP));
}

TEST_CASE("the running helper is confined, and hidden from the host's wait") {
  OpenPipe output, inherited;
  // It prints more than the pipe holds, and so waits for us.
  std::vector<std::string> command(100, std::string(4000, 'x'));
  command.insert(command.begin(), {THREADVITALS_HELPER, "demangle"});
  std::atomic<pid_t> caller = 0;
  auto end = std::async(std::launch::async, [&] {
    caller = ::gettid();
    return run_hidden(command, output.writer.get());
  });
  REQUIRE(output.wait_for(POLLIN));
  CHECK(::waitpid(-1, nullptr, WNOHANG) == -1);
  inherited.writer.reset();
  CHECK(inherited.wait_for(POLLHUP));

  const pid_t supervisor = child_of(caller), helper = child_of(supervisor);
  CHECK(proc::TaskFolder(supervisor).stat(supervisor).value().exit_signal == 0);
  CHECK(base::read_file(base::path_of(helper, "oom_score_adj")).value() == "1000\n");
  std::istringstream limits(base::read_file(base::path_of(helper, "limits")).value());
  std::string word;
  while (limits >> word && word != "data") {
  }
  std::uint64_t data_limit = 0;
  REQUIRE(static_cast<bool>(limits >> word >> data_limit));
  CHECK(data_limit <= std::uint64_t{2} << 30);
  ::kill(helper, SIGKILL);
  CHECK(end.get().status == SIGKILL);
}

TEST_CASE("with any amount of memory the helper gives the whole answer, or says that it ran out") {
  const ScratchFolder folder;
  const std::string file = folder.path() / "compressed";
  REQUIRE(run({"objcopy", "--compress-debug-sections", built("symbols_test"), file}).status == 0);
  const auto run_with = [&](int kilobytes) {
    return run({"sh", "-c",
                R"(addresses=$(seq 4096 8192 999999); ulimit -d $2 && exec "$0" lines $addresses <"$1")",
                THREADVITALS_HELPER, file, std::to_string(kilobytes)});
  };
  int kilobytes = 1024;
  Outcome outcome = run_with(kilobytes);
  CHECK(outcome.status == 1);
  while (outcome.status != 0) {
    REQUIRE_MESSAGE(has(outcome.err, "ran out of memory"), outcome.err);
    outcome = run_with(kilobytes += kilobytes / 2);
  }
  CHECK_HAS(outcome.out, ".cpp");
  CHECK((outcome.out == run_with(1 << 20).out));
}

TEST_CASE("the helper may take half of what the fullest cgroup above it has left") {
  const ScratchFolder root;
  const auto pod = root.path() / "pod", container = pod / "container";
  std::filesystem::create_directories(container);
  const auto allowance = [&] {
    return symbols::helper::memory_allowance(root.path(), "1:cpu:/other\n0::/pod/container\n");
  };
  std::ofstream(container / "memory.max") << "max\n";
  CHECK(allowance() == std::size_t{2} << 30);
  std::ofstream(pod / "memory.max") << "1000\n";
  std::ofstream(pod / "memory.current") << "900\n";
  std::ofstream(pod / "memory.stat") << "anon 600\ninactive_file 200\nactive_file 100\n";
  CHECK(allowance() == 200);
  std::ofstream(container / "memory.max") << "500\n";
  std::ofstream(container / "memory.current") << "510\n";
  CHECK(allowance() == 0);
}

}  // namespace
}  // namespace threadvitals::test
