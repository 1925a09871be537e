// Prints its process id, then the number of each signal it gets, until SIGTERM ends it with status 9.
#include <unistd.h>

#include <csignal>
#include <iostream>

int main() {
  sigset_t echoed{};
  ::sigemptyset(&echoed);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGTERM, SIGWINCH, SIGRTMIN + 3})
    ::sigaddset(&echoed, number);
  ::sigprocmask(SIG_BLOCK, &echoed, nullptr);
  ::alarm(120);
  std::cout << ::getpid() << std::endl;
  for (int number = 0; ::sigwait(&echoed, &number) == 0 && number != SIGTERM;)
    std::cout << number << std::endl;
  return 9;
}
