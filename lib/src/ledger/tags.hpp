// Tags: records in the process's ordinary memory that tell an observer what a futex wait is for. They lie
// just before the futex word, so the waiter does nothing, and a core file has them too.
//
//   a future from `submit`:   | label, padded to 8 bytes | TaskTag | the future's state, with its word |
//   a blocked submitter:      | SubmitterTag | its semaphore |                       (on its own stack)
//
// Each begins with a check word that depends on its kind and its address, and is cleared before the memory is
// given up. So other data, a copy and a dead tag all fail the check. Agents read tags that other releases
// wrote: a change to a layout needs a new `magic`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ledger/word.hpp"

namespace threadvitals::ledger {

/// Leads from the other tags to a thread pool's record. It lives as long as the pool's workers do.
struct PoolTag {
  static constexpr std::uint64_t magic = 0x316c'6f6f'7076'74a7;
  Word check;
  /// The addresses of the ledger, since a process may hold several copies of the library, and of the record.
  Word layout;
  Word record;
  /// The pool's id. In a forked child, another pool may have the record at that address.
  Word id;
};

/// A task is in one of four states:
///
///   `pool`   `runner`
///     0         0       no pool has it: it is not accepted yet, or was refused, evicted or handed back
///    set        0       it is queued in that pool
///    any       set      that thread runs it: a worker of the pool, or with no pool a caller
///
/// and done, once the future's own word says that it is ready.
struct TaskTag {
  static constexpr std::uint64_t magic = 0x316b'7361'7476'74a7;
  Word check;
  Word label_size;
  /// The address of a `PoolTag`.
  Word pool;
  /// See `runner_word`.
  Word runner;
};

/// The bytes after a `TaskTag` that are kept for the future's state.
inline constexpr std::size_t future_state_bytes = 64;

/// How far before its `TaskTag` a label begins.
constexpr std::size_t label_offset(std::size_t label_size) { return (label_size + 7) / 8 * 8; }

/// Both ids are as the process sees them. The process's id tells a forked child's copy from the original.
constexpr std::uint64_t runner_word(std::uint64_t process, std::uint64_t thread) {
  return process << 32 | thread;
}

struct SubmitterTag {
  static constexpr std::uint64_t magic = 0x3162'7573'7476'74a7;
  Word check;
  /// The address of the `PoolTag` of the pool in which it waits for room.
  Word pool;
};

// A `PoolRecord` leads to these three, from which an observer reads the labels of queued tasks. They need no
// check word, since the ledger's version covers them.

/// A slot of a thread pool's queue, with the `Task` in it.
struct QueueSlot {
  /// When the task was queued; 0 until it is written, and 1 once it is taken.
  std::uint64_t stamp;
  /// 0 if the task is empty.
  std::uint64_t operations;
  std::uint32_t function_size;
  std::uint32_t label_size;
  /// The function, and then the label, or its address if both do not fit.
  char payload[104];
};

struct QueueBlock {
  static constexpr std::size_t size = 64;
  /// The task at a position is in the slot `position % size`.
  QueueSlot slots[size];
  std::uint64_t next;
};

struct ListedTask {
  /// Addresses: of the next `ListedTask` or 0, and of the label's bytes.
  Word next;
  Word label;
  Word label_size;
};

template <class Tag>
constexpr std::uint64_t check_word(std::uint64_t address) {
  return Tag::magic ^ address;
}

}  // namespace threadvitals::ledger
