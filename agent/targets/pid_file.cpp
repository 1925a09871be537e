#include "targets/pid_file.hpp"

#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/base/fuse.hpp"
#include "observer/source/live/proc/hidden.hpp"

namespace threadvitals::agent {
namespace {

/// How far the clock may have been set forward since a file was written.
constexpr double clock_slack_seconds = 300;

/// PostgreSQL has more lines after it; an editor may add a byte-order mark and carriage returns.
pid_t first_number(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return base::to_number<pid_t>(text.substr(0, text.find_first_of(std::string_view(" \t\r\n\0", 5))))
      .value_or(0);
}

}  // namespace

PidFile::Content PidFile::read_content(const std::string& path) {
  const base::Descriptor file = base::open_regular(path);
  if (!file && errno == EINVAL) throw std::runtime_error("the PID file " + path + " is not a regular file.");
  std::array<char, 256> text{};
  struct stat status {};
  if (!file || ::read(file.get(), text.data(), text.size()) < 0 || ::fstat(file.get(), &status) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot read the PID file " + path);
  }
  struct statfs mount {};
  ::fstatfs(file.get(), &mount);
  return {first_number({text.data(), text.size()}), status.st_mtim, mount.f_type == base::fuse_magic};
}

Target PidFile::read() {
  if (!reading_) {
    const auto read = [path = path_, is_wary = may_be_on_fuse_] {
      const auto start = is_wary ? base::read_start_on_fuse(path) : std::nullopt;
      return start ? Content{first_number({start->bytes.data(), start->bytes.size()}), start->modified, true}
                   : read_content(path);
    };
    reading_ = std::make_unique<base::Errand<Content>>(read, std::chrono::seconds(2));
  }
  if (!reading_->wait())
    throw std::runtime_error("reading the PID file " + path_ + " does not return, as on a mount that hangs.");
  // A file that is missing says nothing of its mount, but a child process twice a second would be too dear.
  may_be_on_fuse_ = false;
  const auto [pid, modified, is_on_fuse] = std::exchange(reading_, nullptr)->take();
  may_be_on_fuse_ = is_on_fuse;
  if (pid <= 0) throw std::runtime_error("the PID file " + path_ + " does not begin with a process id.");

  const std::string stale = "the PID file " + path_ + " is stale: process " + std::to_string(pid);
  const auto stat = stat_of(pid);
  if (const std::string why = stat ? "" : proc::why_hidden(pid); !why.empty())
    throw std::runtime_error(why + '.');
  if (!stat || has_ended(*stat)) throw std::runtime_error(stale + " is not running.");

  const std::pair<std::int64_t, std::int64_t> written{modified.tv_sec, modified.tv_nsec};
  if (written != written_ || pid != meant_.pid) {
    if (std::difftime(std::time(nullptr), modified.tv_sec) >
        proc::age_in_seconds(*stat) + clock_slack_seconds) {
      throw std::runtime_error(stale +
                               " started after it was written. If that is the right one, touch the file.");
    }
    written_ = written;
    meant_ = {pid, stat->start_ticks, program_name(pid, *stat), Target::Origin::pid_file};
  }
  if (stat->start_ticks != meant_.start_ticks) throw std::runtime_error(stale + " is not running.");
  return meant_;
}

}  // namespace threadvitals::agent
