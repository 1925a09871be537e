#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "support/child.hpp"

namespace threadvitals::test {

/// Runs a function in a forked child, whose status is what the function returns. Keeps its standard error.
template <class Function>
Outcome forked(Function function) {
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

}  // namespace threadvitals::test
