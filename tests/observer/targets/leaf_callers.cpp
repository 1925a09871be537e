// Threads that block in a leaf function, whose return address on aarch64 is only in the link register.

#include <alloca.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <future>
#include <initializer_list>

#include "stage.hpp"

#define WAIT_WHILE(word, value) ::syscall(SYS_futex, &(word), FUTEX_WAIT_PRIVATE, value, nullptr)

namespace leaves {

int zero = 0, other_zero = 0, changed = 1;
volatile int three = 3;
void* volatile sink = nullptr;

[[gnu::noinline]] void one_call() {
  stage::take_name("one-call");
  while (!stage::over) WAIT_WHILE(zero, 0);
}

[[gnu::noinline]] void told_by_arguments() {
  stage::take_name("arguments");
  ::syscall(SYS_futex, &changed, FUTEX_WAKE_PRIVATE, 1);
  WAIT_WHILE(zero, 7);
  WAIT_WHILE(zero, 0);
  sink = nullptr;
}

[[gnu::noinline]] void twin_calls() {
  stage::take_name("twins");
  WAIT_WHILE(changed, 0);
  WAIT_WHILE(other_zero, 0);
  sink = nullptr;
}

[[gnu::noinline]] long jumps_to_leaf(int value) { return WAIT_WHILE(zero, value); }
[[gnu::noinline]] void calls_jumper() {
  stage::take_name("tail-calls");
  while (!stage::over) jumps_to_leaf(three - 3);
}
[[gnu::noinline]] void jumps_to_caller() { calls_jumper(); }

[[gnu::noinline]] void with_locals() {
  char buffer[1000] = {};
  sink = buffer;
  stage::take_name("locals");
  while (!stage::over) WAIT_WHILE(zero, 0);
  sink = nullptr;
}

/// Its variables hold the frame record that an earlier call through the same pointer could have left there.
[[gnu::noinline]] void awaits_future() {
  void* volatile record[] = {*static_cast<void**>(__builtin_frame_address(0)), __builtin_return_address(0)};
  std::promise<void> never;
  stage::take_name("future");
  never.get_future().wait();
  sink = record[0];
}

/// The same under a call that can be cancelled, which ends in a leaf from glibc 2.41.
[[gnu::noinline]] void pauses() {
  void* volatile record[] = {*static_cast<void**>(__builtin_frame_address(0)), __builtin_return_address(0)};
  stage::take_name("pause");
  while (!stage::over) ::pause();
  sink = record[0];
}

/// Nothing on the stack says which function this is.
[[gnu::noinline]] void called_through_pointer() {
  stage::take_name("pointer");
  while (!stage::over) WAIT_WHILE(zero, 0);
}

[[gnu::noinline]] void growing_frame() {
  sink = alloca(static_cast<std::size_t>(three) * 100);
  stage::take_name("alloca");
  while (!stage::over) WAIT_WHILE(zero, 0);
  sink = nullptr;
}

[[gnu::noinline]] void decoy() {
  WAIT_WHILE(changed, 0);
  sink = __builtin_return_address(0);
}

/// Its variables hold what calls of `decoy` could have left there.
[[gnu::noinline]] void over_leftovers() {
  void* volatile records[32];
  for (int i = 0; i < 32; i += 2) {
    records[i] = *static_cast<void**>(__builtin_frame_address(0));
    records[i + 1] = sink;
  }
  stage::take_name("leftovers");
  while (!stage::over) WAIT_WHILE(zero, 0);
  sink = records[0];
}

void after_decoy() {
  decoy();
  void (*volatile call)() = over_leftovers;
  call();
  sink = nullptr;
}

template <void (*Body)()>
void calling() {
  Body();
  sink = nullptr;
}

}  // namespace leaves

int main() {
  using namespace leaves;
  // Alone, since it takes the decoy's return address from `sink`.
  stage::start(after_decoy);
  stage::await_names();
  for (const auto body :
       {calling<one_call>, calling<told_by_arguments>, calling<twin_calls>, calling<jumps_to_caller>,
        calling<with_locals>, awaits_future, pauses, calling<growing_frame>, called_through_pointer}) {
    stage::start(body);
  }
  stage::announce_and_wait();
  ::_exit(0);
}
