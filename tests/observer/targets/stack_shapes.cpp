// A thread blocked under each kind of frame that is hard to unwind, and two that run.

#include <alloca.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>
#include <ctime>
#include <initializer_list>
#include <string_view>

#include "stage.hpp"

// `pause` is called directly: a callee that saved rbp would hand the unwinder what it must work out.
#define BLOCK_AS(name)    \
  stage::take_name(name); \
  while (!stage::over) ::pause()

namespace shapes {

volatile int three = 3;
void* volatile sink = nullptr;

[[gnu::noinline]] void plain() { BLOCK_AS("plain"); }

[[gnu::always_inline]] inline void inner_inlined() { BLOCK_AS("inlined"); }
[[gnu::noinline]] void holds_inlined() {
  inner_inlined();
  sink = nullptr;
}

[[gnu::noinline]] void huge_frame() {
  char buffer[400'000];
  sink = buffer;
  BLOCK_AS("huge");
  sink = nullptr;
}

[[gnu::noinline]] void aligned_frame() {
  alignas(64) char buffer[200];
  sink = buffer;
  BLOCK_AS("aligned");
  sink = nullptr;
}

void above_aligned_frame() {
  aligned_frame();
  sink = nullptr;
}

[[gnu::noinline]] void growing_frame() {
  sink = alloca(three * 100);
  BLOCK_AS("alloca");
  sink = nullptr;
}

[[gnu::noinline]] void stack_arguments() {
  stage::take_name("arguments");
  // The last arguments travel on the stack.
  long (*volatile call)(long, ...) = ::syscall;
  while (!stage::over) call(SYS_ppoll, 0L, 0L, 0L, 0L, 5L, 6L, 7L, 8L, 9L);
}

[[gnu::noinline]] void in_switch() {
  switch (three) {  // clang-format off
    case 0: std::puts("a"); break;
    case 1: ::sync(); break;
    case 2: ::sched_yield(); break;
    case 3: BLOCK_AS("switch"); break;
    case 4: ::alarm(0); break;
    case 5: std::abort();
  }  // clang-format on
  sink = nullptr;
}

[[gnu::noinline]] void thrower() {
  if (three == 3) throw 3;
}

[[gnu::noinline]] void in_catch() {
  try {
    thrower();
  } catch (int) {
    BLOCK_AS("catch");
  }
}

[[gnu::noinline]] void handler(int) { BLOCK_AS("handler"); }
[[gnu::noinline]] void signalled() {
  static char other_stack[1 << 16];
  const stack_t stack{.ss_sp = other_stack, .ss_flags = 0, .ss_size = sizeof other_stack};
  ::sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK;
  ::sigaction(SIGUSR1, &action, nullptr);
  std::raise(SIGUSR1);
  sink = nullptr;
}

/// Saves rbp, as most functions under generated code do.
[[gnu::noinline]] void called_from_generated(const char* name) {
  sink = __builtin_frame_address(0);
  BLOCK_AS(name);
}

/// Runs `code`, which calls its second argument with its first.
[[gnu::noinline]] void run_generated(const char* name, std::string_view code) {
  void* page = ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, code.data(), code.size());
  __builtin___clear_cache(static_cast<char*>(page), static_cast<char*>(page) + code.size());
  ::mprotect(page, 4096, PROT_READ | PROT_EXEC);
  reinterpret_cast<void (*)(const char*, void (*)(const char*))>(page)(name, called_from_generated);
  sink = nullptr;
}

using namespace std::string_view_literals;
#if defined(__aarch64__)
// stp x29, x30, [sp, -32]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 32; ret
constexpr auto framed_code =
    "\xfd\x7b\xbe\xa9\xfd\x03\x00\x91\x20\x00\x3f\xd6\xfd\x7b\xc2\xa8\xc0\x03\x5f\xd6"sv;
// str x30, [sp, -16]!; blr x1; ldr x30, [sp], 16; ret
constexpr auto bare_code = "\xfe\x0f\x1f\xf8\x20\x00\x3f\xd6\xfe\x07\x41\xf8\xc0\x03\x5f\xd6"sv;
#else
// push rbp; mov rbp, rsp; call rsi; pop rbp; ret
constexpr auto framed_code = "\x55\x48\x89\xe5\xff\xd6\x5d\xc3"sv;
// push rax; call rsi; pop rax; ret
constexpr auto bare_code = "\x50\xff\xd6\x58\xc3"sv;
#endif

void framed_jit() {
  run_generated("jit", framed_code);
  sink = nullptr;
}

void bare_jit() {
  run_generated("jit-bare", bare_code);
  sink = nullptr;
}

[[gnu::noinline]] void compute() {
  stage::take_name("run-compute");
  while (!stage::over) {
  }
}

[[gnu::noinline]] void read_clock() {
  stage::take_name("run-clock");
  for (timespec now{}; !stage::over;) ::clock_gettime(CLOCK_MONOTONIC, &now);
}

}  // namespace shapes

int main(int count, char**) {
  using namespace shapes;
  for (const auto body : {plain, holds_inlined, huge_frame, above_aligned_frame, growing_frame,
                          stack_arguments, in_switch, in_catch, signalled, framed_jit, bare_jit}) {
    stage::start(body);
  }
  // Any argument adds the running threads.
  if (count > 1) stage::start(compute), stage::start(read_clock);
  stage::announce_and_wait();
  ::_exit(0);
}
