#include "observer/base/fuse.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <new>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::base {
namespace {

/// In the copy of a process with threads, so it makes only system calls.
[[noreturn]] void read_and_exit(const char* path, std::optional<FileStart>& result) {
  // Whoever reads the parent's output, or connects to its port, must not wait for this.
  constexpr long close_range_number = 436;
  constexpr int usual_descriptors = 1024;
  const bool has_closed_all = ::syscall(close_range_number, 0, ~0U, 0) == 0;
  for (int number = 0; !has_closed_all && number < usual_descriptors; ++number) ::syscall(SYS_close, number);
  // As in `open_regular`: opening anything else can have effects.
  struct statx file {};
  struct statfs mount {};
  FileStart start;
  if (::syscall(SYS_openat, AT_FDCWD, path, O_PATH) == 0 &&
      ::syscall(SYS_statx, 0, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &file) == 0 &&
      S_ISREG(file.stx_mode) && ::syscall(SYS_fstatfs, 0, &mount) == 0 && mount.f_type == fuse_magic &&
      ::syscall(SYS_openat, AT_FDCWD, "/proc/self/fd/0", O_RDONLY | O_NONBLOCK) == 1 &&
      ::syscall(SYS_read, 1, start.bytes.data(), start.bytes.size()) >= 0) {
    start.modified = {file.stx_mtime.tv_sec, file.stx_mtime.tv_nsec};
    result = start;
  }
  for (;;) ::syscall(SYS_exit_group, 0);
}

}  // namespace

bool is_fuse_device(pid_t pid, std::uint64_t device) {
  if (major(device) != 0) return false;
  const std::string mounts = read_file(path_of(pid, "mountinfo")).value_or("");
  const std::string number = "0:" + std::to_string(minor(device));
  for (std::string_view rest = mounts; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    take_word(line);
    take_word(line);
    if (take_word(line) == number) return line.find(" - fuse") != std::string_view::npos;
  }
  return false;
}

std::optional<FileStart> read_start_on_fuse(const std::string& path) {
  using Result = std::optional<FileStart>;
  void* shared = ::mmap(nullptr, sizeof(Result), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return std::nullopt;
  Result& written = *new (shared) Result();
  // With no exit signal, it is not taken for a child of the program's own.
  const auto child = static_cast<pid_t>(::syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
  if (child == 0) read_and_exit(path.c_str(), written);
  while (child > 0 && ::waitpid(child, nullptr, __WALL) < 0 && errno == EINTR) {
  }
  Result result = written;
  ::munmap(shared, sizeof(Result));
  return result;
}

}  // namespace threadvitals::base
