#include "targets/process_handle.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace threadvitals::agent {
namespace {

/// `pidfd_info` of Linux 6.15, which Debian 12's headers lack.
struct PidfdInfo {
  static constexpr std::uint64_t exit_wanted = 1U << 3;

  std::uint64_t mask = exit_wanted;
  std::uint64_t cgroup = 0;
  std::array<std::uint32_t, 11> ids{};
  std::int32_t exit_code = 0;
};

}  // namespace

ProcessHandle::ProcessHandle(const Target& target)
    : pid_(target.pid),
      start_ticks_(target.start_ticks),
      pidfd_(static_cast<int>(::syscall(SYS_pidfd_open, target.pid, 0))) {
  // The id may have passed to another between finding the process and opening it.
  if (!own_stat()) pidfd_.reset();
}

std::optional<proc::Stat> ProcessHandle::own_stat() const {
  auto stat = stat_of(pid_);
  return stat && stat->start_ticks == start_ticks_ ? stat : std::nullopt;
}

bool ProcessHandle::ended() const {
  if (pollfd end{pidfd_.get(), POLLIN, 0}; pidfd_) return ::poll(&end, 1, 0) > 0;
  const auto stat = own_stat();
  return !stat || has_ended(*stat);
}

std::optional<int> ProcessHandle::wait_status() const {
  if (const auto zombie = own_stat(); zombie && zombie->exit_status != 0) return zombie->exit_status;
  PidfdInfo info;
  if (::ioctl(pidfd_.get(), _IOWR(0xFF, 11, PidfdInfo), &info) == 0 &&
      (info.mask & PidfdInfo::exit_wanted) != 0) {
    return info.exit_code;
  }
  return std::nullopt;
}

}  // namespace threadvitals::agent
