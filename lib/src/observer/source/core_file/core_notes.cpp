// The kernel writes the notes before the memory: the thread that took the signal, the process's own notes,
// and then the other threads. gdb writes them after the memory: the process's name, each thread with a signal
// note of its own, and the list of files last.
#include "observer/source/core_file/core_notes.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "observer/base/fields.hpp"

namespace threadvitals::core_file {
namespace {

constexpr std::size_t most_threads = 1 << 18;
constexpr std::size_t most_notes = 8 * most_threads;
constexpr std::size_t most_file_list_bytes = std::size_t{32} << 20;

// The notes' layouts on 64-bit processors, up to the last field that is read.

struct StatusNote {
  std::array<std::int32_t, 3> signal_info;
  std::int16_t signal;
  std::array<std::uint64_t, 2> signal_masks;
  std::int32_t id, parent, group, session;
  /// Seconds and microseconds: in user code, in the kernel, and the same for children.
  std::array<std::array<std::int64_t, 2>, 4> times;
  source::RegisterSet registers;
};
static_assert(offsetof(StatusNote, registers) == 112);

struct ProcessNote {
  std::uint64_t state, flags;
  std::uint32_t user, user_group;
  std::int32_t pid, parent, group, session;
  std::array<char, 16> name;
};
static_assert(offsetof(ProcessNote, name) == 40);

struct SignalNote {
  std::int32_t signal, error, code;
  /// A fault's address. For a signal that was sent, the sender's id is its low half.
  std::uint64_t detail;
};

struct FileEntry {
  std::uint64_t start, end, page;
};

/// Past the end of `bytes`, the value is zeroes.
template <class Value>
Value take_value(std::string_view& bytes) {
  Value value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

/// gdb also records the signals that merely stopped the process, such as a breakpoint's.
bool is_fatal(int signal, bool written_by_gdb) {
  constexpr std::array faults{SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS};
  constexpr std::array others{SIGQUIT, SIGTRAP, SIGXCPU, SIGXFSZ};
  return std::ranges::count(faults, signal) > 0 ||
         (!written_by_gdb && std::ranges::count(others, signal) > 0);
}

class NoteReader {
 public:
  explicit NoteReader(const CoreMemory& core) : core_(core) {}

  CoreNotes read_all() {
    for (const FileRange& range : core_.notes()) {
      if (!read_range(range)) notes_.incomplete = true;
    }
    if (notes_.threads.empty()) {
      throw std::runtime_error(
          core_.path() +
          (core_.is_truncated()
               ? " is cut short before its list of threads, which gcore writes last. Copy it "
                 "again, or take a new core file with more room and a higher `ulimit -c`."
               : " lists no threads: it is damaged, or is not the core file of a Linux process. "
                 "Try gdb on it."));
    }
    if (notes_.pid <= 0) notes_.pid = notes_.threads.front().id;
    std::ranges::stable_sort(notes_.threads, {}, &RecordedThread::id);
    const auto same_id = [](const RecordedThread& a, const RecordedThread& b) { return a.id == b.id; };
    notes_.threads.erase(std::unique(notes_.threads.begin(), notes_.threads.end(), same_id),
                         notes_.threads.end());
    // The kernel gives the main thread the time of the whole process.
    const auto main = std::ranges::find(notes_.threads, notes_.pid, &RecordedThread::id);
    if (main != notes_.threads.end()) main->cpu_seconds = 0;
    if (notes_.crash && notes_.crash->sender_pid == notes_.pid) notes_.crash->sender_pid.reset();
    return std::move(notes_);
  }

 private:
  /// Shorter than `size` where the file ends. It is valid until the next call.
  std::string_view bytes_at(std::uint64_t offset, std::size_t size) {
    constexpr std::size_t least_read = 65536;
    if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
      window_.resize(std::max(size, least_read));
      window_.resize(core_.read_file(offset, std::as_writable_bytes(std::span(window_))));
      window_offset_ = offset;
    }
    return std::string_view(window_).substr(offset - window_offset_, size);
  }

  /// Returns whether it got to the end.
  bool read_range(FileRange range) {
    constexpr std::string_view common("CORE", sizeof "CORE"), linux_only("LINUX", sizeof "LINUX");
    constexpr std::size_t most_small_note_bytes = 4096;
    const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
    const std::uint64_t end = range.offset + range.size;
    for (std::uint64_t at = range.offset; at + sizeof(Elf64_Nhdr) <= end;) {
      std::string_view start = bytes_at(at, sizeof(Elf64_Nhdr) + linux_only.size());
      const auto note = take_value<Elf64_Nhdr>(start);
      const std::uint64_t content = at + sizeof note + padded(note.n_namesz);
      if (note.n_namesz == 0 || content + note.n_descsz > std::min(end, core_.size()) ||
          ++count_ > most_notes)
        return false;
      at = content + padded(note.n_descsz);
      const std::string_view owner = note.n_type == NT_ARM_TLS ? linux_only : common;
      if (note.n_namesz != owner.size() || !start.starts_with(owner)) continue;
      const std::size_t most = note.n_type == NT_FILE ? most_file_list_bytes : most_small_note_bytes;
      if (note.n_descsz <= most) read_note(note.n_type, bytes_at(content, note.n_descsz));
    }
    return true;
  }

  void read_note(std::uint32_t type, std::string_view bytes) {
    if (type == NT_PRSTATUS && bytes.size() >= sizeof(StatusNote)) add_thread(take_value<StatusNote>(bytes));
    if (type == NT_ARM_TLS && !notes_.threads.empty())
      notes_.threads.back().thread_pointer = take_value<std::uint64_t>(bytes);
    if (type == NT_SIGINFO) describe_signal(take_value<SignalNote>(bytes));
    if (type == NT_PRPSINFO) describe_process(take_value<ProcessNote>(bytes));
    if (type == NT_AUXV) read_auxiliary_vector(bytes);
    if (type == NT_FILE && notes_.files.empty()) read_files(bytes);
  }

  void add_thread(const StatusNote& status) {
    if (status.id <= 0) return;
    if (notes_.threads.size() == most_threads) {
      throw std::runtime_error(core_.path() + " has more than " + std::to_string(most_threads) +
                               " threads. Use gdb for it.");
    }
    // Every thread has the signal's number, and the one that took it comes first.
    if (notes_.threads.empty() && is_fatal(status.signal, notes_.written_by_gdb))
      notes_.crash = model::Crash{.signal = status.signal, .thread_id = status.id};
    const auto seconds = [&](int kind) {
      return static_cast<double>(status.times[kind][0]) + static_cast<double>(status.times[kind][1]) / 1e6;
    };
    notes_.threads.push_back(
        {status.id, status.registers, seconds(0) + seconds(1), source::thread_pointer_in(status.registers)});
  }

  void describe_signal(const SignalNote& info) {
    if (!notes_.crash || notes_.threads.size() != 1 || info.signal != notes_.crash->signal) return;
    constexpr std::array with_address{SIGILL, SIGBUS, SIGFPE, SIGSEGV};
    // With SI_KERNEL, as for an address that no page could have, the processor does not say which it was.
    if (info.code > 0 && info.code != SI_KERNEL && std::ranges::count(with_address, info.signal) > 0)
      notes_.crash->fault_address = info.detail;
    if (info.code == SI_USER || info.code == SI_QUEUE || info.code == SI_TKILL)
      notes_.crash->sender_pid = static_cast<std::int32_t>(info.detail);
  }

  void describe_process(const ProcessNote& process) {
    notes_.written_by_gdb = notes_.threads.empty();
    notes_.pid = process.pid;
    constexpr std::uint64_t forked_without_exec = 0x40;
    notes_.forked = (process.flags & forked_without_exec) != 0;
    notes_.name.assign(process.name.data(), ::strnlen(process.name.data(), process.name.size() - 1));
  }

  void read_auxiliary_vector(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto [key, value] = take_value<std::array<std::uint64_t, 2>>(bytes);
      if (key == AT_ENTRY) notes_.entry = value;
      if (key == AT_SYSINFO_EHDR) notes_.vdso = value;
    }
  }

  void read_files(std::string_view bytes) {
    // The kernel counts offsets in pages, and gdb in bytes.
    const auto [count, page_size] = take_value<std::array<std::uint64_t, 2>>(bytes);
    if (count > bytes.size() / sizeof(FileEntry)) return;
    std::string_view paths = bytes.substr(count * sizeof(FileEntry));
    for (std::uint64_t i = 0; i < count && !paths.empty(); ++i) {
      constexpr std::string_view deleted_mark = " (deleted)";
      const auto entry = take_value<FileEntry>(bytes);
      std::string_view path = base::take_until(paths, '\0');
      const bool deleted = path.ends_with(deleted_mark);
      if (deleted) path.remove_suffix(deleted_mark.size());
      notes_.files.push_back({.start = entry.start,
                              .end = entry.end,
                              .offset = entry.page * page_size,
                              .path = std::string(path),
                              .deleted = deleted});
    }
    keep_disjoint(notes_.files);
  }

  const CoreMemory& core_;
  std::string window_;
  std::uint64_t window_offset_ = 0;
  std::size_t count_ = 0;
  CoreNotes notes_;
};

}  // namespace

CoreNotes read_notes(const CoreMemory& core) { return NoteReader(core).read_all(); }

}  // namespace threadvitals::core_file
