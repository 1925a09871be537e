#include "observer/base/file.hpp"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "observer/base/fields.hpp"

namespace threadvitals::base {
namespace {

std::optional<std::string> read_text(const std::string& path, int folder, bool short_read_ends,
                                     std::size_t most_bytes = SIZE_MAX) {
  const Descriptor file(::openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 4096> block;
  while (true) {
    const ssize_t size = ::read(file.get(), block.data(), block.size());
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return std::nullopt;
    text.append(block.data(), size);
    if (size == 0 || text.size() >= most_bytes || (short_read_ends && size < std::ssize(block))) return text;
  }
}

bool is_kernel_interface(const Descriptor& file) {
  struct statfs system {};
  ::fstatfs(file.get(), &system);
  return system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
         system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
}

}  // namespace

std::string path_of(pid_t pid, std::string_view entry) {
  return ("/proc/" + std::to_string(pid) + "/").append(entry);
}

std::optional<std::string> read_file(const std::string& path, int folder) {
  return read_text(path, folder, false);
}

std::string read_first_lines(const std::string& path, std::size_t most_bytes) {
  std::string text = read_text(path, AT_FDCWD, false, most_bytes).value_or("");
  text.resize(text.rfind('\n') + 1);
  return text;
}

std::optional<std::string> read_record(const std::string& path, int folder) {
  return read_text(path, folder, true);
}

std::optional<std::string> read_link(const std::string& path, int folder) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(folder, path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string(target.data(), size);
}

std::optional<std::vector<int>> list_numbers(const std::string& path) {
  Descriptor opened(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opened ? ::fdopendir(opened.get()) : nullptr, ::closedir);
  if (!folder) return std::nullopt;
  opened.release();
  std::vector<int> numbers;
  while (const dirent* entry = ::readdir(folder.get())) {
    if (const auto number = to_number<int>(entry->d_name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return numbers;
}

Descriptor open_regular(const std::string& path, int flags) {
  // O_PATH pins the inode without opening it, so it cannot be swapped between the check and the open.
  const Descriptor pinned(::open(path.c_str(), O_PATH | O_CLOEXEC | flags));
  struct stat about {};
  if (!pinned || ::fstat(pinned.get(), &about) != 0) return {};
  if (!S_ISREG(about.st_mode) || is_kernel_interface(pinned)) {
    errno = EINVAL;
    return {};
  }
  const std::string again = "/proc/thread-self/fd/" + std::to_string(pinned.get());
  return Descriptor(::open(again.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

}  // namespace threadvitals::base
