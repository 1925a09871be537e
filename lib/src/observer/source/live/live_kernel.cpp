#include "observer/source/live/live_kernel.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <iterator>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/source/live/proc/maps.hpp"

namespace threadvitals::live {
namespace {

std::vector<pid_t> all_processes() { return base::list_numbers("/proc").value_or(std::vector<int>()); }

void add_once(std::vector<pid_t>& pids, pid_t pid) {
  if (std::ranges::count(pids, pid) == 0) pids.push_back(pid);
}

/// The link's own permissions say how the file was opened.
bool is_open_for(const std::string& link, bool writing) {
  struct stat status {};
  return ::lstat(link.c_str(), &status) == 0 && (status.st_mode & (writing ? S_IWUSR : S_IRUSR)) != 0;
}

std::string socket_link(std::uint64_t inode) { return "socket:[" + std::to_string(inode) + ']'; }

bool maps_same_memory(pid_t pid, const source::Mapping& memory) {
  const auto mappings = proc::parse_maps(base::read_file(base::path_of(pid, "maps")).value_or(""));
  return std::ranges::any_of(mappings, [&](const source::Mapping& mapping) {
    return mapping.shared && mapping.inode == memory.inode && mapping.device == memory.device;
  });
}

/// From the line "KEY: NUMBER" of a file.
std::optional<std::uint64_t> number_in(const std::string& path, std::string_view key) {
  const std::string lines = base::read_record(path).value_or("");
  for (std::string_view text = lines; !text.empty();) {
    std::string_view line = base::take_until(text, '\n');
    if (base::take_until(line, ':') == key) return base::to_number<std::uint64_t>(base::take_word(line));
  }
  return std::nullopt;
}

}  // namespace

const LiveKernel::Described& LiveKernel::described(int descriptor) {
  const auto [entry, is_new] = described_.try_emplace(descriptor);
  Described& made = entry->second;
  if (!is_new) return made;
  made.link = base::path_of(live_thread_, "fd/" + std::to_string(descriptor));
  made.file.name = made.target = base::read_link(made.link).value_or("");
  using enum model::Resource::Kind;
  if (!made.target.empty()) made.file.kind = other;

  // The file may be on a server that hangs, so only what the kernel knows already is asked for.
  struct statx status {};
  if (::statx(AT_FDCWD, made.link.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) != 0)
    return made;
  made.file.inode = status.stx_ino;
  made.device = makedev(status.stx_dev_major, status.stx_dev_minor);
  const unsigned mode = status.stx_mode;
  // An eventfd and its like have no path, and count as regular files on some kernels.
  if ((S_ISREG(mode) || S_ISDIR(mode) || S_ISBLK(mode)) && made.target.starts_with('/'))
    made.file.kind = file;
  if (S_ISCHR(mode)) made.file.kind = device;
  if (S_ISFIFO(mode)) made.file.kind = model::Resource::Kind::pipe;
  if (S_ISSOCK(mode)) made.file = sockets_.describe(made.link, made.file.inode);
  return made;
}

std::optional<std::vector<int>> LiveKernel::epoll_members(int descriptor) {
  const auto [entry, is_new] = epoll_sets_.try_emplace(descriptor);
  if (!is_new) return entry->second;
  // The kernel holds the set's lock while it lists the members, which must stay a matter of microseconds.
  constexpr int most_descriptors = 1024;
  const auto status = tasks_.status(live_thread_);
  if (!status || status->descriptor_slots > most_descriptors) return std::nullopt;
  const auto info = base::read_file(base::path_of(live_thread_, "fdinfo/" + std::to_string(descriptor)));
  if (!info) return std::nullopt;

  std::vector<int>& members = entry->second.emplace();
  for (std::string_view text = *info; !text.empty();) {
    std::string_view line = base::take_until(text, '\n');
    if (base::take_word(line) == "tfd:")
      members.push_back(base::to_number<int>(base::take_word(line)).value_or(-1));
  }
  std::ranges::sort(members);
  return members;
}

const proc::DescriptorIndex& LiveKernel::index(bool widely) {
  std::optional<proc::DescriptorIndex>& index = widely ? of_all_ : of_children_;
  if (index) return *index;
  // The likeliest first, in case time runs out.
  constexpr std::size_t most_children = 16;
  std::vector<pid_t> processes = children().pids;
  if (!widely) return index.emplace(processes.size() <= most_children ? processes : std::vector<pid_t>());
  add_once(processes, parent());
  add_once(processes, pid_);
  // The other stages of a pipeline.
  const auto siblings = proc::TaskFolder(parent()).children(parent()).value_or(std::vector<pid_t>());
  for (const pid_t sibling : std::span(siblings).last(std::min(siblings.size(), most_children)))
    add_once(processes, sibling);
  const std::set<pid_t> listed(processes.begin(), processes.end());
  std::ranges::copy_if(all_processes(), std::back_inserter(processes),
                       [&](pid_t pid) { return !listed.contains(pid); });
  return index.emplace(processes);
}

// A descriptor is inherited, so a process that could not be read matters if it is a near relation of a
// holder.
bool LiveKernel::has_all_holders(std::span<const pid_t> found) {
  const proc::DescriptorIndex& all = index(true);
  if (!parents_of_unread_) {
    parents_of_unread_.emplace();
    for (const pid_t pid : all.unread()) {
      if (const auto stat = proc::TaskFolder(pid).stat(pid)) parents_of_unread_->insert(stat->parent);
    }
  }
  const auto has_unread_child = [&](pid_t pid) { return parents_of_unread_->contains(pid); };
  return !all.gave_up() && !has_unread_child(pid_) && std::ranges::none_of(found, has_unread_child);
}

// Children inherit a listener, so not all that hold it serve it.
const std::vector<pid_t>& LiveKernel::servers_awaited_by(const model::Resource& client) {
  const auto [entry, is_new] = servers_.try_emplace(client.waiting_at);
  std::vector<pid_t>& pids = entry->second;
  if (!is_new) return pids;
  std::set<pid_t> with_clients, parents;
  for (const std::uint64_t connection : sockets_.accepted_from(client.kind, client.waiting_at)) {
    for (const auto& holder : index(true).holders_of(socket_link(connection)))
      with_clients.insert(holder.pid);
  }
  for (const auto& holder : index(true).holders_of(socket_link(client.waiting_at)))
    add_once(pids, holder.pid);
  const auto has_clients = [&](pid_t pid) { return with_clients.contains(pid); };
  if (std::ranges::any_of(pids, has_clients)) std::erase_if(pids, std::not_fn(has_clients));
  // A parent is likelier to be a master, which only holds it for its workers.
  for (const pid_t pid : pids) parents.insert(proc::TaskFolder(pid).stat(pid).value_or(proc::Stat()).parent);
  std::stable_partition(pids.begin(), pids.end(), [&](pid_t pid) { return !parents.contains(pid); });
  return pids;
}

source::Processes LiveKernel::other_end(int descriptor, bool writing, bool widely) {
  const Described& ours = described(descriptor);
  const bool is_socket = ours.file.is_socket();
  const std::uint64_t peer = is_socket ? sockets_.peer_of(ours.link, ours.file.inode) : 0;
  if (is_socket && peer == 0)
    return {widely && ours.file.waiting_at != 0 ? servers_awaited_by(ours.file) : std::vector<pid_t>()};

  source::Processes found;
  for (const auto& holder : index(widely).holders_of(is_socket ? socket_link(peer) : ours.target)) {
    if (is_socket || is_open_for(holder.link(), !writing)) add_once(found.pids, holder.pid);
  }
  // Any process may yet open a FIFO, which has a path.
  found.complete = widely && !ours.target.starts_with('/') && has_all_holders(found.pids);
  return found;
}

std::uint64_t LiveKernel::progress_of(const std::vector<pid_t>& readers, bool or_runs) const {
  constexpr std::size_t most_threads = 64;
  std::uint64_t sum = 0;
  for (const pid_t pid : readers) {
    if (pid == pid_) continue;
    sum += number_in(base::path_of(pid, "io"), "rchar").value_or(0);
    const auto threads = or_runs ? base::list_numbers(base::path_of(pid, "task")) : std::nullopt;
    if (!threads || threads->size() > most_threads) continue;
    const proc::TaskFolder tasks(pid);
    for (const pid_t id : *threads) {
      // Another user's counts of bytes are hidden.
      const auto bytes = number_in(base::path_of(pid, "task/" + std::to_string(id) + "/io"), "rchar");
      if (bytes ? *bytes > 0 : threads->size() == 1)
        sum += tasks.schedstat(id).value_or(source::RunCounts()).cpu_nanoseconds;
    }
  }
  return sum;
}

source::Signals LiveKernel::signals_of(pid_t thread) {
  if (!timer_signals_)
    timer_signals_ = proc::parse_timer_signals(base::read_file(base::path_of(pid_, "timers")).value_or(""));
  const auto status = tasks_.status(thread);
  if (!status) return {};
  // The C library handles signals 32 and 33 for itself.
  const std::uint64_t open = ~status->blocked_signals & ~(std::uint64_t{3} << 31U);
  const std::uint64_t alarm = status->handled_signals & (1U << (SIGALRM - 1));
  const bool only_inherited =
      alarm != 0 && *timer_signals_ == 0 && tasks_.stat(pid_).value_or(proc::Stat()).forked &&
      (proc::TaskFolder(parent()).status(parent()).value_or(proc::Status()).handled_signals & alarm) != 0;
  return {status->handled_signals & open, (*timer_signals_ | alarm) & open, only_inherited};
}

/// The device by which the kernel lists a file's locks. On btrfs and overlayfs, `stat` gives another.
std::uint64_t LiveKernel::file_system_of(int descriptor) {
  const auto mount = number_in(base::path_of(live_thread_, "fdinfo/" + std::to_string(descriptor)), "mnt_id");
  if (!mounts_) mounts_ = base::read_file(base::path_of(live_thread_, "mountinfo")).value_or("");
  for (std::string_view text = *mounts_; mount && !text.empty();) {
    std::string_view line = base::take_until(text, '\n');
    if (base::to_number<std::uint64_t>(base::take_word(line)) != mount) continue;
    base::take_word(line);
    return proc::parse_device(base::take_word(line), 10);
  }
  return described(descriptor).device;
}

const std::vector<LiveKernel::FileLockHolder>& LiveKernel::locks_on(const std::string& target) {
  const auto [entry, is_new] = locks_by_file_.try_emplace(target);
  if (!is_new) return entry->second;
  for (const auto& [pid, number] : index(true).holders_of(target)) {
    const std::string info =
        base::read_file(base::path_of(pid, "fdinfo/" + std::to_string(number))).value_or("");
    for (const proc::HeldFileLock& held : proc::parse_file_locks(info))
      entry->second.push_back({pid, number, held});
  }
  return entry->second;
}

source::Processes LiveKernel::file_lock_holders(int descriptor, const source::FileLock& wanted) {
  const Described& ours = described(descriptor);
  const std::uint64_t device = file_system_of(descriptor);
  const auto blocks_us = [&](const proc::HeldFileLock& held, pid_t holder) {
    const bool is_own = wanted.per_process && held.lock.per_process && holder == pid_;
    return held.device == device && held.inode == ours.file.inode && !is_own &&
           proc::stands_in_the_way(held.lock, wanted);
  };

  source::Processes found;
  for (const auto& [pid, number, held] : locks_on(ours.target)) {
    if ((pid != pid_ || number != descriptor) && blocks_us(held, pid)) add_once(found.pids, pid);
  }
  found.complete = has_all_holders(found.pids);
  if (!found.pids.empty()) return found;

  // The holder may be another user's, or have the file under another path. Anyone may read who took the lock.
  found.complete = false;
  if (!all_file_locks_) all_file_locks_ = proc::parse_file_locks(base::read_file("/proc/locks").value_or(""));
  for (const proc::HeldFileLock& held : *all_file_locks_) {
    if (held.taken_by != 0 && blocks_us(held, held.taken_by)) add_once(found.pids, held.taken_by);
  }
  return found;
}

std::vector<pid_t> LiveKernel::processes_in_same_namespace() {
  const auto namespace_of = [](pid_t pid) { return base::read_link(base::path_of(pid, "ns/pid")); };
  const auto ours = namespace_of(live_thread_);
  std::vector<pid_t> processes = all_processes();
  std::erase_if(processes, [&](pid_t pid) { return !ours || pid == pid_ || namespace_of(pid) != ours; });
  return processes;
}

std::optional<source::ForeignThread> LiveKernel::thread_sharing(const source::Mapping& memory,
                                                                pid_t namespace_id) {
  const auto [entry, is_new] = foreign_threads_.try_emplace({memory.start, namespace_id});
  if (is_new) entry->second = find_thread_sharing(memory, namespace_id);
  return entry->second;
}

std::optional<source::ForeignThread> LiveKernel::find_thread_sharing(const source::Mapping& memory,
                                                                     pid_t namespace_id) {
  if (tasks_.status(pid_).value_or(proc::Status()).namespace_depth == 1) {
    const auto status = proc::TaskFolder(namespace_id).status(namespace_id);
    if (!status || status->namespace_depth != 1 || !maps_same_memory(namespace_id, memory))
      return std::nullopt;
    return source::ForeignThread{status->process, namespace_id};
  }
  for (const pid_t pid : processes_in_same_namespace()) {
    if (!maps_same_memory(pid, memory)) continue;
    const proc::TaskFolder tasks(pid);
    for (const pid_t id : base::list_numbers(base::path_of(pid, "task")).value_or(std::vector<int>())) {
      if (tasks.status(id).value_or(proc::Status()).namespace_id == namespace_id)
        return source::ForeignThread{pid, id};
    }
  }
  return std::nullopt;
}

source::Processes LiveKernel::children_of(pid_t thread) {
  auto pids = tasks_.children(thread);
  return pids ? source::Processes{std::move(*pids), true} : source::Processes();
}

source::Processes LiveKernel::children() {
  if (children_) return *children_;
  // The kernel lists them by the thread that started them. In a large process only the main thread is asked.
  constexpr int most_threads = 128;
  const bool ask_all = tasks_.stat(pid_).value_or(proc::Stat()).threads <= most_threads;
  const auto threads = ask_all ? base::list_numbers(base::path_of(pid_, "task")) : std::nullopt;
  children_ = {.complete = threads.has_value()};
  for (const pid_t thread : threads.value_or(std::vector{live_thread_})) {
    const source::Processes some = children_of(thread);
    children_->pids.insert(children_->pids.end(), some.pids.begin(), some.pids.end());
    children_->complete = children_->complete && some.complete;
  }
  return *children_;
}

pid_t LiveKernel::child_with_namespace_id(pid_t namespace_id) {
  if (tasks_.status(pid_).value_or(proc::Status()).namespace_depth == 1) return namespace_id;
  for (const pid_t child : children().pids) {
    if (proc::TaskFolder(child).status(child).value_or(proc::Status()).namespace_id == namespace_id)
      return child;
  }
  return 0;
}

// A child inherits its parent's locks as they were, with the ids of the parent's threads in them.
source::MissingOwner LiveKernel::missing_owner(pid_t namespace_id) {
  const auto stat = tasks_.stat(pid_);
  const auto status = tasks_.status(pid_);
  if (!stat || !status) return source::MissingOwner::unknown;
  if (!stat->forked) return source::MissingOwner::exited;

  const proc::TaskFolder parent(stat->parent);
  for (const pid_t id :
       base::list_numbers(base::path_of(stat->parent, "task")).value_or(std::vector<int>())) {
    if (status->namespace_depth == 1 && id != namespace_id) continue;
    if (parent.status(id).value_or(proc::Status()).namespace_id != namespace_id) continue;
    const auto children = parent.children(id);
    if (!children) return source::MissingOwner::unknown;
    return std::ranges::count(*children, pid_) > 0 ? source::MissingOwner::forked_us
                                                   : source::MissingOwner::left_in_parent;
  }
  // Ids are given out in rising order, so one that is above the process's own was given out after the fork.
  return namespace_id >= status->namespace_id ? source::MissingOwner::exited : source::MissingOwner::unknown;
}

}  // namespace threadvitals::live
