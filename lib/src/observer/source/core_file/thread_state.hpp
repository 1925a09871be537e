// What a thread was doing, from its registers.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "observer/source/core_file/core_memory.hpp"
#include "observer/source/stack_copy.hpp"

namespace threadvitals::core_file {

/// Whether the thread would go back to sleep in `call` if the process went on from this very state.
///
/// Threads stop one after another, so a lock may have been released after its waiter had stopped. The kernel
/// puts a thread to sleep on a futex only if the word has the value that the thread expects.
bool would_block_again(const source::SystemCall& call, const source::Memory& memory);

/// The thread's id as its own process sees it, from glibc's record; 0 if there is none.
pid_t id_in_control_block(std::uint64_t thread_pointer, const source::Memory& memory);

source::StackCopy stack_of(const source::RegisterSet& registers, const CoreMemory& core,
                           std::size_t most_bytes);

}  // namespace threadvitals::core_file
