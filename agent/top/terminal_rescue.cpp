#include "top/terminal_rescue.hpp"

#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

namespace threadvitals::agent {
namespace {

termios modes_before;
std::array<char, 256> rescue_codes;
std::atomic<std::size_t> rescue_length{0};

void rescue_and_die(int number) {
  // After Ctrl-Z the terminal is the shell's, and ncurses has put it back.
  const pid_t foreground = ::tcgetpgrp(STDOUT_FILENO);
  if (foreground < 0 || foreground == ::getpgrp()) {
    [[maybe_unused]] const ssize_t written = ::write(STDOUT_FILENO, rescue_codes.data(), rescue_length);
    ::tcsetattr(STDOUT_FILENO, TCSANOW, &modes_before);
  }
  ::raise(number);
  // The default action spares a container's first process.
  ::_exit(128 + number);
}

}  // namespace

void rescue_terminal_on_fatal_signals() {
  constexpr std::array harmless{SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};
  ::tcgetattr(STDOUT_FILENO, &modes_before);
  struct sigaction action {};
  action.sa_handler = rescue_and_die;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_NODEFER);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    struct sigaction present {};
    if (std::ranges::count(harmless, number) == 0 && ::sigaction(number, nullptr, &present) == 0 &&
        present.sa_handler == SIG_DFL)
      ::sigaction(number, &action, nullptr);
  }
}

void set_rescue_codes(std::string_view codes) {
  rescue_length = 0;
  rescue_length = codes.copy(rescue_codes.data(), rescue_codes.size());
}

}  // namespace threadvitals::agent
