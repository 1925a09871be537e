#include "observer/waits/system_call_wait.hpp"

#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <string_view>

#include "observer/source/live/proc/memory.hpp"

namespace threadvitals::waits {
namespace {

using model::WaitKind;

/// How a call takes its time limit.
struct Limit {
  enum { never, always, pointer, milliseconds } form = never;
  int argument = 0;
};

/// What the first arguments of a call are.
enum class Subject { none, descriptor, poll_list, select_count };

struct KnownCall {
  long number;
  std::string_view name;
  WaitKind kind = WaitKind::other;
  Subject subject = Subject::none;
  Limit limit = {};
};

#define CALL(name) SYS_##name, #name
constexpr KnownCall known_calls[] = {
    {CALL(futex), WaitKind::condition, Subject::none, {Limit::pointer, 3}},
    {CALL(nanosleep), WaitKind::sleep, Subject::none, {Limit::always}},
    {CALL(clock_nanosleep), WaitKind::sleep, Subject::none, {Limit::always}},
    {CALL(restart_syscall), WaitKind::other, Subject::none, {Limit::always}},
    {CALL(epoll_pwait), WaitKind::io, Subject::descriptor, {Limit::milliseconds, 3}},
    {CALL(ppoll), WaitKind::io, Subject::poll_list, {Limit::pointer, 2}},
    {CALL(pselect6), WaitKind::io, Subject::select_count, {Limit::pointer, 4}},
    {CALL(read), WaitKind::io, Subject::descriptor},
    {CALL(readv), WaitKind::io, Subject::descriptor},
    {CALL(pread64), WaitKind::io, Subject::descriptor},
    {CALL(preadv), WaitKind::io, Subject::descriptor},
    {CALL(preadv2), WaitKind::io, Subject::descriptor},
    {CALL(write), WaitKind::io, Subject::descriptor},
    {CALL(writev), WaitKind::io, Subject::descriptor},
    {CALL(pwrite64), WaitKind::io, Subject::descriptor},
    {CALL(pwritev), WaitKind::io, Subject::descriptor},
    {CALL(pwritev2), WaitKind::io, Subject::descriptor},
    {CALL(recvfrom), WaitKind::io, Subject::descriptor},
    {CALL(recvmsg), WaitKind::io, Subject::descriptor},
    {CALL(recvmmsg), WaitKind::io, Subject::descriptor, {Limit::pointer, 4}},
    {CALL(sendto), WaitKind::io, Subject::descriptor},
    {CALL(sendmsg), WaitKind::io, Subject::descriptor},
    {CALL(sendmmsg), WaitKind::io, Subject::descriptor},
    {CALL(sendfile), WaitKind::io, Subject::descriptor},
    {CALL(splice), WaitKind::io, Subject::descriptor},
    {CALL(accept), WaitKind::io, Subject::descriptor},
    {CALL(accept4), WaitKind::io, Subject::descriptor},
    {CALL(connect), WaitKind::io, Subject::descriptor},
    {CALL(ioctl), WaitKind::io, Subject::descriptor},
    {CALL(close), WaitKind::io},
    {CALL(openat), WaitKind::io},
    {CALL(io_uring_enter), WaitKind::io, Subject::descriptor},
    {CALL(io_getevents), WaitKind::io, Subject::none, {Limit::pointer, 4}},
    {CALL(io_pgetevents), WaitKind::io, Subject::none, {Limit::pointer, 4}},
    {CALL(mq_timedreceive), WaitKind::io, Subject::descriptor, {Limit::pointer, 4}},
    {CALL(mq_timedsend), WaitKind::io, Subject::descriptor, {Limit::pointer, 4}},
    {CALL(msgrcv), WaitKind::io},
    {CALL(msgsnd), WaitKind::io},
    {CALL(fsync), WaitKind::disk, Subject::descriptor},
    {CALL(fdatasync), WaitKind::disk, Subject::descriptor},
    {CALL(sync_file_range), WaitKind::disk, Subject::descriptor},
    {CALL(syncfs), WaitKind::disk, Subject::descriptor},
    {CALL(fallocate), WaitKind::disk, Subject::descriptor},
    {CALL(ftruncate), WaitKind::disk, Subject::descriptor},
    {CALL(getdents64), WaitKind::disk, Subject::descriptor},
    {CALL(fstat), WaitKind::disk, Subject::descriptor},
    {CALL(io_submit), WaitKind::disk},
    {CALL(newfstatat), WaitKind::disk},
    {CALL(statx), WaitKind::disk},
    {CALL(unlinkat), WaitKind::disk},
    {CALL(renameat2), WaitKind::disk},
    {CALL(msync), WaitKind::disk},
    {CALL(sync), WaitKind::disk},
    {CALL(flock), WaitKind::other, Subject::descriptor},
    {CALL(fcntl), WaitKind::other, Subject::descriptor},
    {CALL(rt_sigtimedwait), WaitKind::other, Subject::none, {Limit::pointer, 2}},
    {CALL(semtimedop), WaitKind::other, Subject::none, {Limit::pointer, 3}},
    {CALL(semop)},
    {CALL(rt_sigsuspend)},
    {CALL(wait4)},
    {CALL(waitid)},
    {CALL(clone)},
    {CALL(clone3)},
    {CALL(execve)},
    {CALL(mmap)},
    {CALL(munmap)},
    {CALL(mprotect)},
    {CALL(madvise)},
    {CALL(brk)},
    {CALL(getrandom)},
    {CALL(sched_yield)},
#ifdef SYS_epoll_pwait2
    {CALL(epoll_pwait2), WaitKind::io, Subject::descriptor, {Limit::pointer, 3}},
#endif
#if defined(__x86_64__)
    {CALL(epoll_wait), WaitKind::io, Subject::descriptor, {Limit::milliseconds, 3}},
    {CALL(poll), WaitKind::io, Subject::poll_list, {Limit::milliseconds, 2}},
    {CALL(select), WaitKind::io, Subject::select_count, {Limit::pointer, 4}},
    {CALL(pause), WaitKind::sleep},
    {CALL(open), WaitKind::io},
    {CALL(stat), WaitKind::disk},
    {CALL(unlink), WaitKind::disk},
    {CALL(rename), WaitKind::disk},
    {CALL(vfork)},
    {CALL(fork)},
#endif
};
#undef CALL

bool is_limited(Limit limit, const proc::SystemCall& call) {
  const std::uint64_t argument = call.arguments[limit.argument];
  if (limit.form == Limit::pointer) return argument != 0;
  if (limit.form == Limit::milliseconds) return static_cast<int>(argument) >= 0;
  return limit.form == Limit::always;
}

/// After a stop, the kernel resumes a timed call under this one name. The C library's frames still tell.
WaitKind kind_of_restarted(const model::Thread& thread) {
  int real_frames = 0;
  for (const model::Frame& frame : thread.frames) {
    const auto named = [&](std::string_view part) { return frame.function.find(part) != std::string::npos; };
    if (named("nanosleep")) return WaitKind::sleep;
    if (named("poll")) return WaitKind::io;
    if (named("pthread_cond_") || named("sem_") || frame.function == "syscall") return WaitKind::condition;
    if (!frame.inlined && ++real_frames == 3) break;
  }
  return WaitKind::other;
}

void find_subject(Subject subject, const proc::SystemCall& call, pid_t thread, model::Wait& wait) {
  const auto first = static_cast<int>(call.arguments[0]);
  const auto polled = static_cast<unsigned>(call.arguments[1]);
  if (subject == Subject::descriptor) {
    wait.descriptor = first;
  } else if ((subject == Subject::select_count && first == 0) ||
             (subject == Subject::poll_list && polled == 0)) {
    wait.kind = WaitKind::sleep;
  } else if (subject == Subject::poll_list && polled > 1) {
    wait.resource = std::to_string(polled) + " descriptors";
  } else if (subject == Subject::poll_list) {
    const auto only = proc::read_value<pollfd>(thread, call.arguments[0]);
    if (only && only->fd >= 0) wait.descriptor = only->fd;
  }
}

}  // namespace

model::Wait describe_wait(const proc::SystemCall& call, const model::Thread& thread,
                          proc::Resources& resources) {
  const bool uninterruptible = thread.kernel_state == 'D';
  const auto* known = std::find_if(std::begin(known_calls), std::end(known_calls),
                                   [&](const KnownCall& entry) { return entry.number == call.number; });
  if (known == std::end(known_calls)) {
    return {.kind = uninterruptible ? WaitKind::disk : WaitKind::other,
            .system_call = call.number < 0 ? "" : "system call " + std::to_string(call.number)};
  }

  model::Wait wait{
      .kind = known->kind, .system_call = std::string(known->name), .timed = is_limited(known->limit, call)};
  if (call.number == SYS_restart_syscall) wait.kind = kind_of_restarted(thread);
  if (wait.kind == WaitKind::io && uninterruptible) wait.kind = WaitKind::disk;
  find_subject(known->subject, call, thread.id, wait);
  if (wait.descriptor) wait.resource = resources.describe(thread.id, *wait.descriptor);
  return wait;
}

model::ThreadState state_of(const model::Wait& wait) {
  if (wait.kind == WaitKind::mutex || wait.kind == WaitKind::rwlock) return model::ThreadState::blocked;
  return wait.timed ? model::ThreadState::timed_waiting : model::ThreadState::waiting;
}

}  // namespace threadvitals::waits
