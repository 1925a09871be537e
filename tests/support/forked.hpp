#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "support/child.hpp"
#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {

/// A thread that has been joined or detached may still be ending. It then holds locks of qemu's or of a
/// sanitizer's, which a forked child would need to start a thread.
inline void let_other_threads_settle() {
  const auto is_another_awake = [](const std::filesystem::directory_entry& task) {
    const std::string stat = whole_file(task.path() / "stat");
    return task.path().filename() != std::to_string(::gettid()) && !has(stat, ") S ");
  };
  if (!eventually([&] {
        return std::ranges::none_of(std::filesystem::directory_iterator("/proc/self/task"), is_another_awake);
      })) {
    throw std::runtime_error("another thread never sleeps");
  }
}

/// Runs a function in a forked child, whose status is what the function returns. Keeps its standard error.
template <class Function>
Outcome forked_amid_traffic(Function function) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  if (::pipe(ends.data()) != 0) throw std::runtime_error("no pipe");
  const pid_t child = ::fork();
  if (child == 0) {
    ::dup2(ends[1], STDERR_FILENO);
    ::alarm(120);
    [&]() noexcept { ::_exit(function()); }();
  }
  ::close(ends[1]);
  Outcome outcome;
  std::array<char, 4096> bytes{};
  for (ssize_t size = 0; (size = ::read(ends[0], bytes.data(), bytes.size())) > 0;)
    outcome.err.append(bytes.data(), size);
  ::close(ends[0]);
  int status = 0;
  ::waitpid(child, &status, 0);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return outcome;
}

/// The same, once the other threads are asleep or gone.
template <class Function>
Outcome forked(Function function) {
  let_other_threads_settle();
  return forked_amid_traffic(function);
}

}  // namespace threadvitals::test
