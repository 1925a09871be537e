#include "observer/waits/system_call_wait.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "observer/model/lookup.hpp"

namespace threadvitals::waits {
namespace {

using model::WaitKind;

/// How a call takes its time limit.
struct Limit {
  enum { never, always, pointer, milliseconds } form = never;
  int argument = 0;
};

/// What the first arguments of a call are.
enum class Subject { none, descriptor, output, poll_list, epoll_set, select_count, path, path_at };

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
    {CALL(epoll_pwait), WaitKind::io, Subject::epoll_set, {Limit::milliseconds, 3}},
    {CALL(ppoll), WaitKind::io, Subject::poll_list, {Limit::pointer, 2}},
    {CALL(pselect6), WaitKind::io, Subject::select_count, {Limit::pointer, 4}},
    {CALL(read), WaitKind::io, Subject::descriptor},
    {CALL(readv), WaitKind::io, Subject::descriptor},
    {CALL(pread64), WaitKind::io, Subject::descriptor},
    {CALL(preadv), WaitKind::io, Subject::descriptor},
    {CALL(preadv2), WaitKind::io, Subject::descriptor},
    {CALL(write), WaitKind::io, Subject::output},
    {CALL(writev), WaitKind::io, Subject::output},
    {CALL(pwrite64), WaitKind::io, Subject::output},
    {CALL(pwritev), WaitKind::io, Subject::output},
    {CALL(pwritev2), WaitKind::io, Subject::output},
    {CALL(recvfrom), WaitKind::io, Subject::descriptor},
    {CALL(recvmsg), WaitKind::io, Subject::descriptor},
    {CALL(recvmmsg), WaitKind::io, Subject::descriptor, {Limit::pointer, 4}},
    {CALL(sendto), WaitKind::io, Subject::output},
    {CALL(sendmsg), WaitKind::io, Subject::output},
    {CALL(sendmmsg), WaitKind::io, Subject::output},
    {CALL(sendfile), WaitKind::io, Subject::output},
    {CALL(splice), WaitKind::io, Subject::descriptor},
    {CALL(accept), WaitKind::io, Subject::descriptor},
    {CALL(accept4), WaitKind::io, Subject::descriptor},
    {CALL(connect), WaitKind::io, Subject::descriptor},
    {CALL(ioctl), WaitKind::io, Subject::descriptor},
    {CALL(close), WaitKind::io},
    {CALL(openat), WaitKind::io, Subject::path_at},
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
    {CALL(newfstatat), WaitKind::disk, Subject::path_at},
    {CALL(statx), WaitKind::disk, Subject::path_at},
    {CALL(unlinkat), WaitKind::disk, Subject::path_at},
#ifdef SYS_renameat
    {CALL(renameat), WaitKind::disk, Subject::path_at},
#endif
    {CALL(renameat2), WaitKind::disk, Subject::path_at},
    {CALL(msync), WaitKind::disk},
    {CALL(sync), WaitKind::disk},
    {CALL(flock), WaitKind::file_lock, Subject::descriptor},
    {CALL(fcntl), WaitKind::other, Subject::descriptor},
    {CALL(rt_sigtimedwait), WaitKind::other, Subject::none, {Limit::pointer, 2}},
    {CALL(semtimedop), WaitKind::other, Subject::none, {Limit::pointer, 3}},
    {CALL(semop)},
    {CALL(rt_sigsuspend)},
    {CALL(wait4), WaitKind::child},
    {CALL(waitid), WaitKind::child},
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
    {CALL(epoll_pwait2), WaitKind::io, Subject::epoll_set, {Limit::pointer, 3}},
#endif
#if defined(__x86_64__)
    {CALL(epoll_wait), WaitKind::io, Subject::epoll_set, {Limit::milliseconds, 3}},
    {CALL(poll), WaitKind::io, Subject::poll_list, {Limit::milliseconds, 2}},
    {CALL(select), WaitKind::io, Subject::select_count, {Limit::pointer, 4}},
    {CALL(pause), WaitKind::sleep},
    {CALL(open), WaitKind::io, Subject::path},
    {CALL(stat), WaitKind::disk, Subject::path},
    {CALL(unlink), WaitKind::disk, Subject::path},
    {CALL(rename), WaitKind::disk, Subject::path},
    {CALL(vfork), WaitKind::child},
    {CALL(fork)},
#endif
};
#undef CALL

bool is_limited(Limit limit, const source::SystemCall& call) {
  const std::uint64_t argument = call.arguments[limit.argument];
  if (limit.form == Limit::pointer) return argument != 0;
  if (limit.form == Limit::milliseconds) return static_cast<int>(argument) >= 0;
  return limit.form == Limit::always;
}

const KnownCall* known_call(long number) {
  const auto* known = std::ranges::find(known_calls, number, &KnownCall::number);
  return known != std::end(known_calls) ? known : nullptr;
}

std::string path_at(const source::Memory& memory, std::uint64_t address) {
  std::array<char, 512> text{};
  memory.read(address, std::as_writable_bytes(std::span(text).first(text.size() - 1)));
  return text.data();
}

void name_descriptor(int descriptor, const Scene& scene, model::Wait& wait) {
  // A core file may have lost it.
  if (descriptor < 0) return;
  wait.descriptor = descriptor;
  source::KernelView* kernel = scene.source.kernel();
  if (kernel != nullptr) wait.resource = kernel->open_file(descriptor);
}

model::Resource set_of(model::Resource::Kind kind, std::span<const int> descriptors, std::size_t count,
                       const Scene& scene) {
  model::Resource set{.kind = kind, .count = count};
  if (source::KernelView* kernel = scene.source.kernel()) {
    for (const int descriptor : descriptors)
      set.members.emplace_back(kernel->open_file(descriptor)).descriptor = descriptor;
  }
  return set;
}

void name_poll_list(const source::SystemCall& call, const Scene& scene, model::Wait& wait) {
  const auto count = static_cast<unsigned>(call.arguments[1]);
  std::vector<pollfd> list(std::min(count, 16U));
  list.resize(scene.source.read(call.arguments[0], std::as_writable_bytes(std::span(list))) / sizeof(pollfd));
  std::vector<int> descriptors;
  for (const pollfd& entry : list) {
    if (entry.fd >= 0) descriptors.push_back(entry.fd);
  }
  if (count > 1) {
    wait.resource = set_of(model::Resource::Kind::poll_list, descriptors, count, scene);
  } else if (!descriptors.empty()) {
    name_descriptor(descriptors.front(), scene, wait);
    wait.writing = (list.front().events & (POLLIN | POLLOUT)) == POLLOUT;
  }
}

/// The kernel leaves the set as it was given until the call returns.
void name_select_set(const source::SystemCall& call, const Scene& scene, model::Wait& wait) {
  const auto readable = scene.source.read_value<std::uint64_t>(call.arguments[1]);
  // A set of more than one word is not read.
  if (!readable || static_cast<int>(call.arguments[0]) > 64) return;
  std::vector<int> descriptors;
  for (int descriptor = 0; descriptor < static_cast<int>(call.arguments[0]); ++descriptor) {
    if ((*readable >> descriptor & 1) != 0) descriptors.push_back(descriptor);
  }
  if (!descriptors.empty())
    wait.resource = set_of(model::Resource::Kind::poll_list, descriptors, descriptors.size(), scene);
}

void name_epoll_set(int descriptor, const Scene& scene, model::Wait& wait) {
  name_descriptor(descriptor, scene, wait);
  source::KernelView* kernel = scene.source.kernel();
  const auto members = kernel != nullptr ? kernel->epoll_members(descriptor) : std::nullopt;
  if (members) {
    // A server's listeners are among its first descriptors.
    const auto first_few = std::span(*members).first(std::min<std::size_t>(members->size(), 16));
    wait.resource = set_of(model::Resource::Kind::epoll_set, first_few, members->size(), scene);
  }
}

}  // namespace

source::SystemCall original_call(const source::Memory& memory, source::SystemCall call) {
  if (call.number != SYS_restart_syscall) return call;
  const auto [first, second, third, fourth, fifth, sixth] = call.arguments;
  const auto limit = memory.read_value<timespec>(fourth);
  const auto operation = second & ~std::uint64_t{FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME};
  const bool is_futex = (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && limit &&
                        limit->tv_nsec >= 0 && limit->tv_nsec < 1'000'000'000 &&
                        ((second & FUTEX_PRIVATE_FLAG) != 0 ||
                         memory.read_value<std::uint32_t>(first) == static_cast<std::uint32_t>(third));
  constexpr std::uint64_t lowest_address = 65536;
  if (first < lowest_address) {
    call.number = SYS_clock_nanosleep;
  } else if (is_futex) {
    call.number = SYS_futex;
#ifdef SYS_poll
  } else if (second > 0 && second < lowest_address) {
    call.number = SYS_poll;
#endif
  } else {
    call.number = SYS_nanosleep;
  }
  return call;
}

model::Wait wait_in(const source::SystemCall& call, model::KernelState kernel_state) {
  const bool uninterruptible = kernel_state == model::KernelState::uninterruptible;
  const KnownCall* known = known_call(call.number);
  if (known == nullptr) {
    return {.kind = uninterruptible ? WaitKind::disk : WaitKind::other,
            .system_call = call.number < 0 ? "" : "system call " + std::to_string(call.number)};
  }
  model::Wait wait{.kind = known->kind,
                   .system_call = std::string(known->name),
                   .timed = is_limited(known->limit, call),
                   .writing = known->subject == Subject::output};
  const auto command = static_cast<int>(call.arguments[1]);
  const bool waits_for_nothing =
      (known->subject == Subject::select_count && static_cast<int>(call.arguments[0]) == 0) ||
      (known->subject == Subject::poll_list && command == 0);
  if (waits_for_nothing) wait.kind = WaitKind::sleep;
  if (wait.kind == WaitKind::io && uninterruptible) wait.kind = WaitKind::disk;
  if (call.number == SYS_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW))
    wait.kind = WaitKind::file_lock;
  return wait;
}

bool has_long_limit(const source::Memory& memory, const source::SystemCall& call) {
  constexpr int minute = 60;
  const KnownCall* known = known_call(call.number);
  if (known == nullptr || call.number == SYS_futex) return false;
  Limit limit = known->limit;
  if (call.number == SYS_clock_nanosleep && call.arguments[1] == 0) limit = {Limit::pointer, 2};
  const std::uint64_t argument = call.arguments[limit.argument];
  if (limit.form == Limit::milliseconds) return static_cast<int>(argument) > minute * 1000;
  return limit.form == Limit::pointer && known->subject != Subject::descriptor &&
         memory.read_value<timespec>(argument).value_or(timespec{}).tv_sec > minute;
}

void name_subject(const source::SystemCall& call, const Scene& scene, model::Wait& wait) {
  const KnownCall* known = known_call(call.number);
  if (known == nullptr || wait.kind == WaitKind::sleep) return;
  const auto first = static_cast<int>(call.arguments[0]);
  switch (known->subject) {
    case Subject::descriptor:
    case Subject::output:
      return name_descriptor(first, scene, wait);
    case Subject::poll_list:
      return name_poll_list(call, scene, wait);
    case Subject::epoll_set:
      return name_epoll_set(first, scene, wait);
    case Subject::path:
    case Subject::path_at:
      wait.resource.name = path_at(scene.source, call.arguments[known->subject == Subject::path ? 0 : 1]);
      if (!wait.resource.name.empty()) wait.resource.kind = model::Resource::Kind::other;
      return;
    case Subject::select_count:
      return name_select_set(call, scene, wait);
    case Subject::none:
      return;
  }
}

model::ThreadState state_of(const model::Wait& wait) {
  if (model::is_lock(wait.kind) || wait.kind == WaitKind::file_lock) return model::ThreadState::blocked;
  return wait.timed ? model::ThreadState::timed_waiting : model::ThreadState::waiting;
}

}  // namespace threadvitals::waits
