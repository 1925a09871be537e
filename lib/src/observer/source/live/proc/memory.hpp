#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "observer/source/memory.hpp"

// A process's memory, this one's included, read so that a bad address is an error and never a fault.
// `task` is any live thread of the process.

namespace threadvitals::proc {

/// Returns how many bytes it read before the first unreadable page; with 0, `errno` says why.
/// Safe in a signal handler.
inline std::size_t read_memory(pid_t task, std::uint64_t address, std::span<std::byte> into) {
  const iovec local{into.data(), into.size()};
  const iovec remote{reinterpret_cast<void*>(address), into.size()};
  const ssize_t size = ::process_vm_readv(task, &local, 1, &remote, 1, 0);
  return size < 0 ? 0 : static_cast<std::size_t>(size);
}

template <class Value>
std::optional<Value> read_value(pid_t task, std::uint64_t address) {
  Value value{};
  if (read_memory(task, address, std::as_writable_bytes(std::span(&value, 1))) != sizeof value) {
    return std::nullopt;
  }
  return value;
}

class TaskMemory final : public source::Memory {
 public:
  explicit TaskMemory(pid_t task) : task_(task) {}

  std::size_t read(std::uint64_t address, std::span<std::byte> into) const override {
    return read_memory(task_, address, into);
  }

 private:
  pid_t task_;
};

}  // namespace threadvitals::proc
