#include "observer/classify/wait_site.hpp"

#include <algorithm>

#include "observer/classify/frames.hpp"
#include "observer/classify/place.hpp"
#include "observer/classify/role.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::classify {
namespace {

WaitSite::Kind site_kind_of(const model::Thread& thread) {
  using enum WaitSite::Kind;
  const model::Wait& wait = *thread.wait;
  const bool is_io = wait.kind == model::WaitKind::io;
  const bool is_futex = wait.kind == model::WaitKind::condition || model::waits_for_lock(thread);
  if (thread.name.starts_with("tv-")) return other;
  if (thread.idle == false) return at_work;
  if (wait.kind == model::WaitKind::child) return for_child;
  if (thread.idle == true) return is_io || is_futex ? for_work : other;
  if (is_io) return wait.resource.accepted ? other : on_descriptor;
  return is_futex ? on_futex : other;
}

/// Outermost first. An interpreter's native frames change as it specialises the code, so where there are the
/// program's own, only those count.
std::vector<const model::Frame*> telling_frames(const model::Thread& thread, bool& is_whole) {
  const auto is_native = [](const model::Frame& frame) { return frame.language == model::Language::native; };
  const bool is_interpreted = !std::ranges::all_of(thread.frames, is_native);
  is_whole = is_interpreted || thread.stack_complete;
  std::vector<const model::Frame*> frames;
  for (const model::Frame& frame : thread.frames) {
    if (frame.inlined || (is_interpreted && is_native(frame))) continue;
    if (!is_interpreted && !frame.module) {
      is_whole = false;
      break;
    }
    frames.push_back(&frame);
  }
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace

WaitSite wait_site_of(const model::Snapshot& snapshot, const model::Thread& thread) {
  constexpr std::size_t most_steps = 16;
  constexpr std::uint64_t fnv_prime = 0x100000001b3;
  const model::Wait& wait = *thread.wait;
  WaitSite site{.kind = site_kind_of(thread),
                .timed = wait.timed,
                // A condition variable's waiters take turns at two words that lie side by side.
                .futex = wait.lock_address / 8,
                .group = group_of(thread),
                .function = location_of(snapshot, thread).function};
  // Go and .NET move their work from thread to thread, so a thread of theirs is no worker.
  if (!snapshot.locks_readable && runtime_of(snapshot) != Runtime::jvm) site.kind = WaitSite::Kind::other;
  for (const model::Frame* frame : telling_frames(thread, site.is_whole)) {
    const std::uint64_t bias = frame->module ? frame->address - frame->module_offset : 0;
    site.stack = (site.stack ^ (frame->address - bias)) * fnv_prime;
    if (site.entry.size() < most_steps) {
      const std::uint64_t function = frame->function_address != 0 ? frame->function_address - bias : 0;
      site.entry.push_back(
          {static_cast<std::uint32_t>(function), static_cast<std::uint32_t>(frame->address - bias)});
    }
    if (site.entry_function.empty() && !frame->function.empty() && is_application_frame(snapshot, *frame))
      site.entry_function = model::short_function_name(frame->function);
  }
  if (wait.resource.listening) site.listeners.push_back(wait.resource.inode);
  for (const model::Resource& member : wait.resource.members) {
    if (member.listening) site.listeners.push_back(member.inode);
  }
  return site;
}

bool may_share_loop(const WaitSite& a, const WaitSite& b) {
  if (!a.is_whole || !b.is_whole) return a.stack == b.stack;
  const auto [in_a, in_b] =
      std::ranges::mismatch(a.entry, b.entry, {}, &WaitSite::Step::address, &WaitSite::Step::address);
  return in_a == a.entry.end() || in_b == b.entry.end() ||
         (in_a->function != 0 && in_a->function == in_b->function);
}

}  // namespace threadvitals::classify
