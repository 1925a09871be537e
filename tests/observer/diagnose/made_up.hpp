// Snapshots written by hand. The findings of real processes are tested in tests/system.
#pragma once

#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::test {

/// In libc, under the standard library, under `function`.
inline model::Thread waiting_thread(int id, model::Wait wait, const std::string& function) {
  return {.id = id,
          .namespace_id = id,
          .name = "t" + std::to_string(id),
          .state = model::ThreadState::waiting,
          .kernel_state = model::KernelState::sleeping,
          .wait = std::move(wait),
          .frames = {
              {.module = 1, .function = "libc_function"},
              {.module = 0, .function = "void std::lock<std::mutex>(std::mutex&)"},
              {.address = std::hash<std::string>()(function), .module = 0, .function = function + "(int)"}}};
}

inline model::Thread blocked_thread(int id, int owner, const std::string& lock = "g_lock") {
  return waiting_thread(id,
                        {.kind = model::WaitKind::mutex,
                         .system_call = "futex",
                         .lock_address = std::hash<std::string>()(lock),
                         .lock_name = lock,
                         .owner_id = owner,
                         .owner_namespace_id = owner,
                         .confirmed = true},
                        "Bank::pay");
}

inline model::Thread parked_thread(int id) {
  return waiting_thread(id, {.kind = model::WaitKind::condition, .system_call = "futex"}, "Writer::await");
}

inline model::Thread reading_thread(int id) {
  return waiting_thread(id, {.kind = model::WaitKind::io, .system_call = "recvfrom"}, "Db::query");
}

inline model::Thread spinning_thread(int id) {
  return {.id = id,
          .namespace_id = id,
          .name = "t" + std::to_string(id),
          .cpu_seconds = 10,
          .frames = {{.module = 0, .function = "Parser::run()"}}};
}

inline model::Snapshot snapshot_of(std::vector<model::Thread> threads) {
  return {.modules = {{.name = "shop"}, {.name = "libc.so.6"}}, .threads = std::move(threads)};
}

/// Every thread is a worker of the full pool "orders", `seconds` into a task; they are stuck after 60.
inline model::Snapshot pool_snapshot_of(std::vector<model::Thread> threads, double seconds) {
  model::Snapshot snapshot = snapshot_of(std::move(threads));
  const std::size_t size = snapshot.threads.size();
  model::Pool pool{.id = 1,
                   .name = "orders",
                   .threads = size,
                   .active = size,
                   .max_threads = size,
                   .queued = 2,
                   .queue_capacity = 2,
                   .stuck_after_seconds = 60};
  for (model::Thread& thread : snapshot.threads) {
    thread.pool = pool.name;
    thread.task = "price";
    thread.task_seconds = seconds;
    pool.workers.push_back({thread.id, model::RunningTask{.label = "price", .seconds = seconds}});
  }
  snapshot.pools = {pool};
  return snapshot;
}

}  // namespace threadvitals::test
