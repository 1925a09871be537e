#include "observer/source/core_file/core_process.hpp"

#include <algorithm>
#include <cerrno>
#include <set>

#include "observer/model/lookup.hpp"
#include "observer/source/core_file/thread_state.hpp"

namespace threadvitals::core_file {
namespace {

/// gdb may have been outside the process's PID namespace. Locks and pools record the ids inside it.
std::vector<pid_t> inner_ids(const CoreNotes& notes, const CoreMemory& core) {
  if (!notes.written_by_gdb) return {};
  std::vector<pid_t> ids;
  std::set<pid_t> seen;
  for (const RecordedThread& thread : notes.threads) {
    const pid_t id = id_in_control_block(thread.thread_pointer, core);
    if (id == thread.id) return {};
    // A thread that glibc did not start may share the control block of the one that did.
    ids.push_back(id != 0 && seen.insert(id).second ? id : 0);
  }
  // With another C library, a few control blocks may hold such a number by chance.
  return seen.size() * 2 >= ids.size() ? ids : std::vector<pid_t>();
}

}  // namespace

class CoreProcess::Source final : public source::ProcessSource {
 public:
  explicit Source(const CoreProcess& process)
      : process_(process), notes_(process.notes_), files_(process.files_) {}

  pid_t pid() const override { return notes_.pid; }

  std::size_t read(std::uint64_t address, std::span<std::byte> into) const override {
    return files_.read(address, into);
  }

  source::ProcessInfo describe() override {
    // The core has only the first 15 bytes of the name.
    const std::string path = files_.program_path();
    const std::string program = path.substr(path.rfind('/') + 1);
    const bool is_cut = notes_.name.size() == 15 && program.starts_with(notes_.name);
    return {.threads = thread_ids(),
            .name = is_cut ? program : notes_.name,
            .recorded_at = process_.core_.written_at()};
  }

  std::optional<std::vector<pid_t>> list_threads() const override { return thread_ids(); }

  std::optional<source::ThreadInfo> thread_info(pid_t id) const override {
    const RecordedThread* thread = find(id);
    if (thread == nullptr) return std::nullopt;
    return source::ThreadInfo{notes_.name, source::interrupted_call(thread->registers, files_) ? 'S' : 'R'};
  }

  std::optional<source::RunCounts> run_counts(pid_t id) const override {
    return find(id) != nullptr ? std::optional(source::RunCounts{}) : std::nullopt;
  }

  /// The call as it would be if the process went on, which is what confirms a wait.
  std::optional<source::SystemCall> system_call(pid_t id) const override {
    const RecordedThread* thread = find(id);
    if (thread == nullptr) return std::nullopt;
    const auto call = source::interrupted_call(thread->registers, files_);
    return call && would_block_again(*call, files_) ? *call : source::SystemCall{.running = true};
  }

  bool was_forked() const override { return notes_.forked; }

  bool in_other_namespace() const override { return !process_.namespace_ids_.empty(); }

  pid_t namespace_id(pid_t id) const override {
    if (!in_other_namespace()) return id;
    const RecordedThread* thread = find(id);
    return thread != nullptr ? process_.namespace_ids_[thread - notes_.threads.data()] : 0;
  }

  std::vector<source::Mapping> mappings() const override { return files_.mappings(); }

  source::FilePlaces places_of(const source::Mapping& header) const override {
    return {.root = files_.places().sysroot, .links = {files_.found_path(header.start)}};
  }

  void capture(std::span<source::Sample* const> samples, std::span<const source::Mapping> /*mappings*/,
               const source::CaptureOptions& /*options*/, source::StackSink& sink) override {
    // The sink cuts stacks short once it has a great many frames, which must not befall the crash.
    std::vector<source::Sample*> order(samples.begin(), samples.end());
    std::stable_partition(order.begin(), order.end(), [&](const source::Sample* sample) {
      return notes_.crash && sample->thread.id == notes_.crash->thread_id;
    });
    for (source::Sample* sample : order) capture_one(*sample, sink);
  }

 private:
  std::vector<pid_t> thread_ids() const {
    std::vector<pid_t> ids(notes_.threads.size());
    std::ranges::transform(notes_.threads, ids.begin(), &RecordedThread::id);
    return ids;
  }

  const RecordedThread* find(pid_t id) const {
    const auto found = std::ranges::lower_bound(notes_.threads, id, {}, &RecordedThread::id);
    if (found != notes_.threads.end() && found->id == id) return &*found;
    errno = ESRCH;
    return nullptr;
  }

  void capture_one(source::Sample& sample, source::StackSink& sink) const {
    const RecordedThread* recorded = find(sample.thread.id);
    sample.gone = recorded == nullptr;
    if (sample.gone) return;
    sample.call = source::interrupted_call(recorded->registers, files_);
    model::Thread& thread = sample.thread;
    thread.name = thread.pool.empty() ? notes_.name : thread.pool;
    thread.kernel_state = sample.call ? model::KernelState::sleeping : model::KernelState::running;
    thread.cpu_seconds = recorded->cpu_seconds;
    // The unwinder reads on past its copy only for a thread that is still waiting.
    constexpr std::size_t whole_stack_bytes = std::size_t{16} << 20;
    const std::size_t bytes = is_still_waiting(sample) ? source::usual_stack_bytes : whole_stack_bytes;
    source::StackCopy copy = stack_of(recorded->registers, process_.core_, bytes);
    if (sample.call) copy.registers.set(source::Registers::pc, sample.call->program_counter);
    sink.extend(sample, copy);
    sink.add(sample, std::move(copy));
  }

  const CoreProcess& process_;
  const CoreNotes& notes_;
  const MappedFiles& files_;
};

CoreProcess::CoreProcess(std::string path, SearchPlaces places)
    : core_(std::move(path)),
      notes_(read_notes(core_)),
      files_(core_, notes_, std::move(places)),
      namespace_ids_(inner_ids(notes_, core_)) {}

std::unique_ptr<source::ProcessSource> CoreProcess::open() const { return std::make_unique<Source>(*this); }

std::string CoreProcess::why_unchecked(const model::Snapshot& snapshot) const {
  if (core_.is_truncated()) return "the core file is truncated";
  if (notes_.incomplete) return "the core file is damaged";
  if (notes_.files.empty()) return "the core file does not list the files that were mapped";
  for (const model::Thread& thread : snapshot.threads) {
    if (!thread.wait || thread.wait->lock_address == 0) continue;
    const bool is_lock = model::is_lock(thread.wait->kind);
    if (is_lock && !files_.read_value<char>(thread.wait->lock_address))
      return "the core file lacks the memory of a lock that is waited for";
    // Some locks are told only by the stack of their waiter.
    if (thread.stack_complete || thread.frames.empty()) continue;
    if (!core_.read_value<char>(thread.frames.front().stack_pointer)) return "the core file lacks stacks";
    const model::Frame& last = thread.frames.back();
    if (files_.is_missing(last.address) || (!last.module && source::mapping_at(notes_.files, last.address)))
      return "stacks end in files that were not found";
  }
  return {};
}

std::vector<std::string> CoreProcess::complete(model::Snapshot& snapshot) const {
  snapshot.crash = notes_.crash;
  if (std::string reason = why_unchecked(snapshot); !reason.empty()) snapshot.unchecked = std::move(reason);
  for (model::Thread& thread : snapshot.threads) {
    if (thread.stack_complete || thread.frames.empty()) continue;
    const model::Frame& last = thread.frames.back();
    const Segment* stack = core_.segment_from(last.stack_pointer);
    if (files_.is_missing(last.address)) {
      thread.stack_problem = "the last frame's file was not found";
    } else if (stack != nullptr && stack->writable && !core_.read_value<char>(stack->end - 1)) {
      thread.stack_problem = "the rest is missing from the core file";
    }
  }

  std::vector<std::string> problems = files_.problems();
  if (notes_.files.empty()) {
    problems.emplace_back(
        "The core file does not list the files that were mapped, so stacks are short and have no names. The "
        "kernel leaves out a list that is larger than the sysctl kernel.core_file_note_size_limit.");
  }
  if (core_.is_truncated()) {
    problems.insert(
        problems.begin(),
        "The core file is truncated: it has " + std::to_string(core_.size()) + " of " +
            std::to_string(core_.whole_size()) +
            " bytes. Copy it again, or next time allow more with `ulimit -c` or in coredump.conf.");
  } else if (notes_.incomplete) {
    problems.insert(problems.begin(), "The core file's notes are damaged, so threads may be missing.");
  }
  snapshot.notes.insert(snapshot.notes.begin(), problems.begin(), problems.end());
  snapshot.notes.emplace_back(
      "A core file has no thread names and no waiting times. Workers are named after their pool, and other "
      "threads after the process.");
  return problems;
}

}  // namespace threadvitals::core_file
