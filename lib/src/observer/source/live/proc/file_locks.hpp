#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "observer/source/kernel_view.hpp"

namespace threadvitals::proc {

struct HeldFileLock {
  source::FileLock lock;
  /// The process that took it, which need not be one that has it now; 0 if there is none on record.
  pid_t taken_by = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
};

/// "MAJOR:MINOR", with anything after a further colon left out.
std::uint64_t parse_device(std::string_view text, int radix);

/// The locks that are held, from /proc/locks or from a descriptor's `fdinfo`.
std::vector<HeldFileLock> parse_file_locks(std::string_view text);

bool stands_in_the_way(const source::FileLock& held, const source::FileLock& wanted);

}  // namespace threadvitals::proc
