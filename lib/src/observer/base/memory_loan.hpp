#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <utility>

namespace threadvitals::base {

/// Gives the kernel back the memory that this thread has taken and freed again while the object lived.
///
/// `free` keeps a heap's pages if one block above them is in use. `malloc_trim` would go through the host's
/// heaps too, holding their locks. So this allocates as much again, which reuses those pages, and discards
/// them.
class MemoryLoan {
 public:
  MemoryLoan() = default;
  MemoryLoan(const MemoryLoan&) = delete;
  MemoryLoan& operator=(const MemoryLoan&) = delete;

  ~MemoryLoan() {
    // Just below the size from which `malloc` maps a block instead of reusing its heap.
    constexpr std::size_t block_bytes = std::size_t{124} << 10;
    constexpr std::size_t least_bytes = std::size_t{2} << 20;
    const auto page = static_cast<std::size_t>(::getpagesize());
    const std::size_t taken = (page_faults() - faults_before_) * page;
    // Each block starts with the address of the one before it.
    void* last = nullptr;
    for (std::size_t done = 0; taken >= least_bytes && done < taken; done += block_bytes) {
      auto* block = static_cast<void**>(std::malloc(block_bytes));
      if (block == nullptr) break;
      *block = std::exchange(last, block);
      void* pages = block + 1;
      std::size_t room = block_bytes - sizeof last;
      if (std::align(page, page, pages, room) != nullptr) ::madvise(pages, room / page * page, MADV_DONTNEED);
    }
    while (last != nullptr) std::free(std::exchange(last, *static_cast<void**>(last)));
  }

 private:
  static std::size_t page_faults() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
  }

  const std::size_t faults_before_ = page_faults();
};

}  // namespace threadvitals::base
