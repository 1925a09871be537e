#include "observer/symbols/helper_process.hpp"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/maps.hpp"
#include "observer/source/live/seccomp.hpp"
#include "observer/symbols/helper/limits.hpp"
#include "observer/symbols/hidden_child.hpp"

namespace threadvitals::symbols {
namespace {

/// The helper lies beside the library, and so in a program's library folder. This reads the mappings, since
/// `dladdr` would wait for the loader's lock. Empty if they cannot be read.
std::string helper_path() {
  const auto mappings = proc::parse_maps(base::read_file("/proc/thread-self/maps").value_or(""));
  const source::Mapping* own = source::mapping_at(mappings, reinterpret_cast<std::uintptr_t>(&helper_path));
  if (own == nullptr) return {};
  const std::filesystem::path folder = std::filesystem::path(own->path).parent_path();
  const source::Mapping* program = source::mapping_at(mappings, ::getauxval(AT_PHDR));
  if (program == nullptr || program->path != own->path) return folder / THREADVITALS_SYMBOLS_HELPER;
  const auto built = (folder / "../lib" / THREADVITALS_SYMBOLS_HELPER).lexically_normal();
  const auto installed = (folder / THREADVITALS_BIN_TO_LIB / THREADVITALS_SYMBOLS_HELPER).lexically_normal();
  return ::access(built.c_str(), F_OK) == 0 ? built : installed;
}

/// Only what the loader may need to find the helper's libraries, and so no LD_PRELOAD.
std::vector<std::string> helper_environment() {
  const char* folders = ::secure_getenv("LD_LIBRARY_PATH");
  if (folders == nullptr) return {};
  return {std::string("LD_LIBRARY_PATH=") + folders};
}

std::string start_of_file(const base::Descriptor& file, std::size_t limit) {
  struct stat about {};
  if (::fstat(file.get(), &about) != 0) return {};
  std::string bytes(std::min<std::size_t>(about.st_size, limit), '\0');
  bytes.resize(std::max<ssize_t>(::pread(file.get(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

std::string cannot_start(const std::string& path, int error) {
  const std::string text = "cannot start " + path + ": " + std::generic_category().message(error);
  return error == ENOENT ? text + ". It is installed beside libthreadvitals, and must be shipped with it"
                         : text;
}

std::string failure_of(const ChildEnd& end, const std::string& path, const base::Descriptor& errors) {
  if (end.start_error != 0) return cannot_start(path, end.start_error);
  if (end.timed_out) return "the time limit has passed";
  if (end.status == 0) return {};
  const std::string message = start_of_file(errors, 500);
  if (!message.empty()) return message.substr(0, message.find('\n'));
  if (!WIFSIGNALED(end.status))
    return path + " exited with status " + std::to_string(WEXITSTATUS(end.status));
  if (WTERMSIG(end.status) == SIGKILL) return path + " was killed, perhaps for lack of memory";
  if (WTERMSIG(end.status) == SIGSYS) return path + " was killed by a seccomp filter";
  return path + " crashed with signal " + std::to_string(WTERMSIG(end.status)) +
         ", so the file may be damaged";
}

}  // namespace

std::optional<std::string_view> HelperAnswer::next_field() {
  const std::size_t end = output_.find('\0', used_);
  if (end == std::string::npos) return std::nullopt;
  const std::string_view field = std::string_view(output_).substr(used_, end - used_);
  used_ = end + 1;
  return field;
}

HelperAnswer run_helper(std::vector<std::string> arguments, HelperFiles files,
                        std::chrono::steady_clock::time_point deadline) {
  const auto time_limit = deadline - std::chrono::steady_clock::now();
  if (time_limit.count() <= 0) return {"", "the time limit has passed"};
  const std::string path = helper_path();
  if (path.empty()) return {"", "the helper program cannot be found without /proc/thread-self/maps"};
  if (live::has_sandboxed_itself()) {
    return {"", "this process has set a seccomp filter, which may forbid it to start " + path};
  }
  // Files rather than pipes: nothing need be read meanwhile, and a host that forks cannot hold them open.
  const base::StandardNumbersHeld held;
  const base::Descriptor output(::memfd_create("threadvitals-helper-output", MFD_CLOEXEC));
  const base::Descriptor errors(output ? ::memfd_create("threadvitals-helper-errors", MFD_CLOEXEC) : -1);
  if (!errors) return {"", cannot_start(path, errno)};

  arguments.insert(arguments.begin(), path);
  const int input = files.debug_file >= 0 ? files.debug_file : errors.get();
  const int shared = files.shared_debug_file >= 0 ? files.shared_debug_file : input;
  const ChildEnd end = run_hidden_child({.arguments = std::move(arguments),
                                         .environment = helper_environment(),
                                         .descriptors = {input, output.get(), errors.get(), shared},
                                         .time_limit = time_limit});
  return {start_of_file(output, helper::max_output_bytes), failure_of(end, path, errors)};
}

}  // namespace threadvitals::symbols
