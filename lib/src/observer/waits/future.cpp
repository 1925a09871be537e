// A std::future of libstdc++'s waits on a word in its shared state. If the future came from `submit`, a tag
// before that state says which task it stands for, and where the task is.

#include "ledger/layout.hpp"
#include "observer/waits/futex_wait.hpp"
#include "observer/waits/tagged_pool.hpp"

namespace threadvitals::waits {
namespace {

/// The word's value while the future is not ready and has waiters.
constexpr std::uint32_t future_is_awaited = 0x8000'0000;

/// Adds nothing if the tag is a forked child's copy, or if the task is done.
void add_task(const FutexWait& wait, std::uint64_t address, const ledger::TaskTag& tag, LockWait& future) {
  const Scene& scene = *wait.scene;
  if (tag.label_size.bits > ledger::max_label_bytes) return;
  std::string label(tag.label_size.bits, '\0');
  if (wait.memory.read(address - ledger::label_offset(label.size()),
                       std::as_writable_bytes(std::span(label))) != label.size()) {
    return;
  }
  const auto runner = static_cast<std::uint32_t>(tag.runner.bits);
  if (runner != 0 &&
      tag.runner.bits !=
          ledger::runner_word(scene.ids.namespace_id_of(scene.source, scene.source.pid()), runner)) {
    return;
  }
  const TaggedPool home = read_tagged_pool(scene, tag.pool.bits);
  // This comes last, so that all of the above was read before the task was done.
  if (wait.memory.read_value<std::uint32_t>(wait.word) != future_is_awaited) return;

  future.task = std::move(label);
  future.owner = static_cast<pid_t>(runner);
  if (home.pool != nullptr) future.pool = home.pool->name;
  if (runner != 0 || home.unchanged) future.evidence = LockWait::Evidence::layout;
}

}  // namespace

std::optional<LockWait> read_future(const FutexWait& wait) {
  if (wait.scene == nullptr || wait.value != future_is_awaited || wait.operation == FUTEX_LOCK_PI)
    return std::nullopt;
  LockWait future{.kind = model::WaitKind::future, .address = wait.word};
  // How far into the state the word lies is up to the standard library. The first is today's.
  for (const std::uint64_t offset : {40, 32, 48, 56}) {
    const std::uint64_t address = wait.word - offset - sizeof(ledger::TaskTag);
    if (const auto tag = read_tag<ledger::TaskTag>(wait.memory, address)) {
      add_task(wait, address, *tag, future);
      return future;
    }
  }
  if (wait.frame_named("__atomic_futex_unsigned") == nullptr) return std::nullopt;
  return future;
}

}  // namespace threadvitals::waits
