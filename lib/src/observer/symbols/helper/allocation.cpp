// In the helper, an allocation that fails ends the process with a clear message. libdw would assert, exit, or
// take the failure for absent data, and so give a wrong answer.

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdio>

namespace {

void* allocated_or_exit(void* block, std::size_t size) {
  if (block != nullptr || size == 0) return block;
  rlimit limit{};
  ::getrlimit(RLIMIT_DATA, &limit);
  std::array<char, 128> text{};
  const int length =
      std::snprintf(text.data(), text.size(),
                    "the helper program ran out of memory, of which it may take at most %llu MiB\n",
                    static_cast<unsigned long long>(limit.rlim_cur >> 20));
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, text.data(), length);
  ::_exit(1);
}

}  // namespace

extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* block, std::size_t size);

void* malloc(std::size_t size) noexcept { return allocated_or_exit(__libc_malloc(size), size); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return allocated_or_exit(__libc_calloc(count, size), size);
}
void* realloc(void* block, std::size_t size) noexcept {
  return allocated_or_exit(__libc_realloc(block, size), size);
}
}
