#pragma once

#include <map>

#include "observer/source/kernel_view.hpp"
#include "observer/source/live/proc/descriptor_index.hpp"
#include "observer/source/live/proc/file_locks.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "observer/source/live/sockets.hpp"

namespace threadvitals::live {

/// Answers from /proc, and remembers what it has read. One object serves one dump.
class LiveKernel final : public source::KernelView {
 public:
  /// `tasks` must outlive it.
  LiveKernel(pid_t pid, pid_t live_thread, const proc::TaskFolder& tasks)
      : pid_(pid), live_thread_(live_thread), tasks_(tasks), sockets_(live_thread) {}

  model::Resource open_file(int descriptor) override { return described(descriptor).file; }
  bool has_missed_sockets() const override { return sockets_.has_missed_any(); }
  std::optional<std::vector<int>> epoll_members(int descriptor) override;
  std::string kernel_function(pid_t thread) override { return tasks_.wchan(thread); }
  source::Signals signals_of(pid_t thread) override;

  source::Processes other_end(int descriptor, bool writing, bool widely) override;
  std::uint64_t progress_of(const std::vector<pid_t>& readers, bool or_runs) const override;
  source::Processes file_lock_holders(int descriptor, const source::FileLock& wanted) override;
  std::optional<source::ForeignThread> thread_sharing(const source::Mapping& memory,
                                                      pid_t namespace_id) override;

  source::Processes children() override;
  source::Processes children_of(pid_t thread) override;
  pid_t child_with_namespace_id(pid_t namespace_id) override;

  source::MissingOwner missing_owner(pid_t namespace_id) override;
  pid_t parent() override { return tasks_.stat(pid_).value_or(proc::Stat()).parent; }

 private:
  struct Described {
    model::Resource file;
    /// The descriptor's link in /proc, and what that reads.
    std::string link;
    std::string target;
    std::uint64_t device = 0;
  };

  /// A lock on a file, and a process and descriptor that have it.
  struct FileLockHolder {
    pid_t pid = 0;
    int descriptor = -1;
    proc::HeldFileLock held;
  };

  const std::vector<FileLockHolder>& locks_on(const std::string& target);
  std::optional<source::ForeignThread> find_thread_sharing(const source::Mapping& memory, pid_t namespace_id);
  std::uint64_t file_system_of(int descriptor);
  const Described& described(int descriptor);
  const proc::DescriptorIndex& index(bool widely);
  const std::vector<pid_t>& servers_awaited_by(const model::Resource& client);
  bool has_all_holders(std::span<const pid_t> found);
  std::vector<pid_t> processes_in_same_namespace();

  const pid_t pid_;
  const pid_t live_thread_;
  const proc::TaskFolder& tasks_;
  Sockets sockets_;
  std::map<int, Described> described_;
  std::map<int, std::optional<std::vector<int>>> epoll_sets_;
  std::map<std::string, std::vector<FileLockHolder>> locks_by_file_;
  std::optional<std::vector<proc::HeldFileLock>> all_file_locks_;
  /// By the memory's address and the thread's namespace id.
  std::map<std::pair<std::uint64_t, pid_t>, std::optional<source::ForeignThread>> foreign_threads_;
  /// By their listener's inode.
  std::map<std::uint64_t, std::vector<pid_t>> servers_;
  std::optional<std::string> mounts_;
  std::optional<std::uint64_t> timer_signals_;
  std::optional<source::Processes> children_;
  std::optional<proc::DescriptorIndex> of_children_;
  std::optional<proc::DescriptorIndex> of_all_;
  /// The parents of the processes that `of_all_` was refused.
  std::optional<std::set<pid_t>> parents_of_unread_;
};

}  // namespace threadvitals::live
