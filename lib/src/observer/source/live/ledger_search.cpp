#include "observer/source/live/ledger_search.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/maps.hpp"
#include "observer/source/live/proc/memory.hpp"
#include "observer/source/live/proc/task.hpp"
#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::live {
namespace {

std::string ledger_path() { return std::string("/memfd:") + ledger::memfd_name; }

/// Maps it only if no read can ever fault: a file in memory that cannot shrink.
std::optional<LedgerAccess> map_sealed(const base::Descriptor& file, std::uint64_t inode) {
  struct stat status {};
  struct statfs system {};
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(file.get(), &status) != 0 ||
      status.st_ino != inode || ::fstatfs(file.get(), &system) != 0 || system.f_type != TMPFS_MAGIC) {
    return std::nullopt;
  }
  const std::size_t size = std::min<std::size_t>(status.st_size, sizeof(ledger::Layout));
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return std::nullopt;

  const std::shared_ptr<void> mapping(address, [size](void* start) { ::munmap(start, size); });
  LedgerAccess access = access_to({static_cast<const std::byte*>(address), size});
  access.fetch = [mapping, fetch = access.fetch](std::size_t offset, std::span<ledger::Word> words) {
    fetch(offset, words);
  };
  return access;
}

std::optional<LedgerAccess> through_descriptor(pid_t task, const source::Mapping& mapping) {
  const std::string folder = base::path_of(task, "fd");
  const std::string link = ledger_path() + " (deleted)";
  for (const int number : base::list_numbers(folder).value_or(std::vector<int>())) {
    const std::string path = folder + '/' + std::to_string(number);
    if (base::read_link(path) != link) continue;
    if (auto access = map_sealed(base::open_regular(path), mapping.inode)) return access;
  }
  return std::nullopt;
}

/// Reads a process's memory by way of one of its threads, and changes to another when that one exits.
/// Any thread may call it.
class RemoteMemory {
 public:
  RemoteMemory(pid_t pid, pid_t task) : pid_(pid), start_ticks_(start_ticks_now()), task_(task) {}

  bool read(std::uint64_t address, std::span<std::byte> into) {
    if (proc::read_memory(task_, address, into) == into.size()) return true;
    // The process may have ended, and another may have its id.
    if (!start_ticks_ || start_ticks_now() != start_ticks_) return false;
    for (const int id : base::list_numbers(base::path_of(pid_, "task")).value_or(std::vector<int>())) {
      const std::size_t size = proc::read_memory(id, address, into);
      if (size == 0 && errno == ESRCH) continue;
      task_ = id;
      return size == into.size();
    }
    return false;
  }

 private:
  std::optional<std::uint64_t> start_ticks_now() const {
    const auto stat = proc::TaskFolder(pid_).stat(pid_);
    return stat ? std::optional(stat->start_ticks) : std::nullopt;
  }

  const pid_t pid_;
  const std::optional<std::uint64_t> start_ticks_;
  std::atomic<pid_t> task_;
};

/// For a daemon that has closed all its descriptors. This way ends with the process.
LedgerAccess through_memory(pid_t pid, pid_t task, const source::Mapping& mapping) {
  if (!proc::read_value<ledger::Word>(task, mapping.start) && (errno == EPERM || errno == EACCES)) {
    throw std::runtime_error(
        "its ledger cannot be read: permission denied. Run the agent as the same user, "
        "and call threadvitals::allow_agent() or add CAP_SYS_PTRACE");
  }
  return {[memory = std::make_shared<RemoteMemory>(pid, task), start = mapping.start](
              std::size_t offset, std::span<ledger::Word> words) {
    if (!memory->read(start + offset, std::as_writable_bytes(words)))
      std::ranges::fill(words, ledger::Word{});
  }};
}

/// A ledger of another version is taken, so that its reader can say what is wrong.
bool belongs_to(const LedgerAccess& access, pid_t pid) {
  ledger::Header header{};
  access.fetch(0, ledger::words_of(header));
  if (header.magic.bits == 0) return false;
  if (header.magic.bits != ledger::format_magic || header.version.bits != ledger::format_version) return true;
  const auto status = proc::parse_status(base::read_record(base::path_of(pid, "status")).value_or(""));
  return status && header.process_id.bits == static_cast<std::uint64_t>(status->namespace_id);
}

/// The offset of a time namespace from the initial one. 0 on a kernel that has no time namespaces.
std::int64_t monotonic_offset_ns(const std::string& timens_offsets) {
  // The monotonic clock is the first line.
  std::string clock;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
  std::istringstream(base::read_file(timens_offsets).value_or("")) >> clock >> seconds >> nanoseconds;
  return seconds * 1'000'000'000 + nanoseconds;
}

std::int64_t clock_offset_of(pid_t task) {
  // The offsets are those that a process's children get, so they are not asked where the namespace is ours.
  const auto own_namespace = base::read_link("/proc/self/ns/time");
  if (base::read_link(base::path_of(task, "ns/time")) == own_namespace) return 0;
  return monotonic_offset_ns(base::path_of(task, "timens_offsets")) -
         monotonic_offset_ns("/proc/self/timens_offsets");
}

}  // namespace

LedgerAccess access_to(std::span<const std::byte> memory) {
  const auto* header = reinterpret_cast<const ledger::Header*>(memory.data());
  return {ledger::Reader::fetch_from(memory),
          memory.size() >= sizeof *header ? &header->events_posted : nullptr};
}

std::optional<LedgerAccess> find_ledger(pid_t pid) {
  pid_t task = pid;
  std::optional<std::string> maps = base::read_file(base::path_of(task, "maps"));
  if (!maps || maps->empty()) {
    // A main thread that has exited shows no memory, while the others may live on.
    const auto threads = base::list_numbers(base::path_of(pid, "task")).value_or(std::vector<int>());
    const auto other = std::ranges::find_if(threads, [&](int id) { return id != pid; });
    if (other != threads.end()) maps = base::read_file(base::path_of(task = *other, "maps"));
  }
  if (!maps || maps->find(ledger_path()) == std::string::npos) return std::nullopt;

  for (const source::Mapping& mapping : proc::parse_maps(*maps)) {
    if (mapping.path != ledger_path() || mapping.offset != 0) continue;
    std::optional<LedgerAccess> access = through_descriptor(task, mapping);
    if (!access) access = through_memory(pid, task, mapping);
    access->clock_offset_ns = clock_offset_of(task);
    if (belongs_to(*access, pid)) return access;
  }
  return std::nullopt;
}

}  // namespace threadvitals::live
