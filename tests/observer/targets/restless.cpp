// A process that is hard to dump in the way that its argument names.

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>

#include <csignal>
#include <mutex>
#include <shared_mutex>
#include <string_view>

#include "fragile_calls.hpp"
#include "stage.hpp"
#include "streaming_calls.hpp"

namespace restless {

char** arguments = nullptr;

void compute() {
  stage::take_name("run-compute");
  while (!stage::over) {
  }
}

void idle() {
  stage::take_name("idle");
  while (!stage::over) ::pause();
}

/// Prints how many of its calls were spoiled.
template <class Calls>
void count_spoiled() {
  const Calls calls;
  stage::announce_and_wait();
  std::printf("%d\n", calls.spoiled());
}

/// Prints how many of the signals that a thread sent itself were never handled.
void signals() {
  static std::atomic<long> unhandled{0};
  static std::atomic<bool> done{false};
  std::signal(SIGUSR1, [](int) { --unhandled; });
  const pthread_t sender = stage::start([] {
    stage::take_name("run-signals");
    while (!done) ++unhandled, std::raise(SIGUSR1);
  });
  stage::announce_and_wait();
  done = true;
  ::pthread_join(sender, nullptr);
  std::printf("%ld\n", unhandled.load());
}

void churn() {
  for (int i = 0; i < 2; ++i) {
    stage::start([] {
      stage::take_name("run-churn");
      while (!stage::over) std::thread([] {}).join();
    });
  }
  stage::announce_and_wait();
}

/// Correct, though its locks are always fought over.
void contend() {
  static std::mutex outer, inner;
  static std::shared_mutex shared;
  for (int i = 0; i < 6; ++i) {
    stage::start([] {
      stage::take_name("run-contend");
      while (!stage::over) {
        { const std::shared_lock reading(shared); }
        std::thread([] {
          const std::scoped_lock both(inner, outer);
          const std::lock_guard writing(shared);
          ::usleep(20);
        }).join();
      }
    });
  }
  stage::announce_and_wait();
}

/// The parents of children that have not called exec sleep uninterruptibly.
[[gnu::noinline]] void in_vfork() {
  stage::take_name("vfork");
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): the wait in the parent is the point
  if (::vfork() == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (!stage::over) ::pause();
    ::_exit(0);
  }
}

/// The child blocks in opening the FIFO that the second argument names.
[[gnu::noinline]] void in_spawn() {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, arguments[2], O_RDONLY, 0);
  pid_t child = 0;
  stage::take_name("spawn");
  ::posix_spawn(&child, "/nonexistent", &actions, nullptr, arguments, nullptr);
}

void uninterruptible() {
  stage::start(in_vfork);
  stage::start(in_spawn);
  stage::announce_and_wait();
}

/// Waits inside the library that the second argument names.
[[gnu::noinline]] void in_plugin() {
  const auto wait = reinterpret_cast<long (*)(int)>(::dlsym(::dlopen(arguments[2], RTLD_NOW), "plugin_wait"));
  std::puts("ready");
  std::fflush(stdout);
  wait(STDIN_FILENO);
}

void without_main() {
  stage::start([] {
    stage::take_name("survivor");
    stage::announce_and_wait();
    ::_exit(0);
  });
  ::pthread_exit(nullptr);
}

/// Becomes the program that its other arguments name, when it reads a line.
void then_exec() {
  std::puts("ready");
  std::fflush(stdout);
  if (std::getchar() != EOF) ::execv(arguments[2], arguments + 2);
}

/// Runs at the bottom of a recursion that is deeper than any dump follows.
[[gnu::noinline]] void descend(int levels) {
  if (levels > 0) descend(levels - 1);
  if (levels == 0) compute();
  stage::over = true;
}

void recursion() {
  stage::start([] { descend(100'000); });
  stage::announce_and_wait();
}

[[gnu::noinline]] void call_nothing() {
  void (*volatile nothing)() = nullptr;
  nothing();  // NOLINT(clang-analyzer-core.CallAndMessage): the crash is the point
  stage::over = true;
}

/// A call through a null pointer, and a crash handler that hangs.
void null_call() {
  std::signal(SIGSEGV, [](int) {
    stage::take_name("crashed");
    while (!stage::over) ::pause();
  });
  stage::start(call_nothing);
  stage::announce_and_wait();
}

/// A thread, and a file that it waits on, have the names that the other arguments give.
void oddly_named() {
  stage::start([] {
    const int fifo = ::open(arguments[3], O_RDWR);
    stage::take_name(arguments[2]);
    for (char byte = 0; ::read(fifo, &byte, 1) > 0;) {
    }
  });
  stage::announce_and_wait();
}

/// As many idle threads as its second argument says, and as many running ones as its third.
void crowd() {
  for (long i = std::strtol(arguments[2], nullptr, 10); i > 0; --i) stage::start(idle);
  for (long i = std::strtol(arguments[3], nullptr, 10); i > 0; --i) stage::start(compute);
  stage::announce_and_wait();
}

}  // namespace restless

int main(int, char** arguments) {
  using namespace restless;
  restless::arguments = arguments;
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const std::pair<std::string_view, void (*)()> scenes[] = {
      {"fragile", count_spoiled<threadvitals::test::FragileCalls>},
      {"streaming", count_spoiled<threadvitals::test::StreamingCalls>},
      {"null-call", null_call},
      {"signals", signals},
      {"churn", churn},
      {"contend", contend},
      {"vfork", uninterruptible},
      {"without-main", without_main},
      {"exec", then_exec},
      {"crowd", crowd},
      {"plugin", in_plugin},
      {"recursion", recursion},
      {"named", oddly_named}};
  for (const auto& [name, scene] : scenes) {
    if (name == arguments[1]) scene();
  }
  std::fflush(stdout);
  ::_exit(0);
}
