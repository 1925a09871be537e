#pragma once

#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "observer/model/incident.hpp"

namespace threadvitals::test {

inline const std::string render_fixtures = THREADVITALS_SOURCE_DIR "/tests/observer/render/fixtures/";

/// Quotes, line breaks, HTML, terminal escapes, Chinese, and Chinese cut in the middle of a character.
inline const std::array<std::string, 6> hostile_names{
    "say \"hi\" \\",       "two\nlines\r;", "<b onclick=x>",
    "\x1b[2J\x07\xc2\x9b", "订单处理",      std::string("x订单处理线程").substr(0, 15)};

inline model::Thread deadlocked_thread(int id, int owner, std::uint64_t lock) {
  return {.id = id,
          .namespace_id = id - 4093,
          .name = "io-" + std::to_string(id - 4100),
          .state = model::ThreadState::blocked,
          .kernel_state = model::KernelState::sleeping,
          .wait = model::Wait{.kind = model::WaitKind::mutex,
                              .system_call = "futex",
                              .lock_address = lock,
                              .lock_name = "g_accounts+" + std::to_string(lock % 256),
                              .owner_id = owner,
                              .owner_namespace_id = owner - 4093,
                              .confirmed = true},
          .cpu_seconds = 0.0012,
          .elapsed_seconds = 9.5,
          .run_count = 7,
          .pool = "io",
          .task = "pay " + std::to_string(id - 4100),
          .task_seconds = 12.5,
          .frames = {{0x7f0000001000, 1, 0x1000, "pthread_mutex_lock"},
                     {0x55d0c0a01234, 0, 0x1234, "bank::transfer(int, int)", "/src/bank.cpp", 42},
                     {0x7f0000002000, 1, 0x2000, "start_thread"}},
          .stack_complete = true};
}

inline model::Dump sample_dump() {
  const model::Pool pool{
      .name = "io",
      .threads = 2,
      .active = 2,
      .largest = 2,
      .core_threads = 2,
      .max_threads = 2,
      .queued = 1,
      .queue_capacity = 1,
      .submitted = 120,
      .completed = 117,
      .rejected = {.exhausted = 5},
      .stuck_after_seconds = 60,
      .workers = {{8, model::RunningTask{"pay 1", 12.5}}, {9, model::RunningTask{"pay 2", 12.5}}}};
  return {
      .snapshot = {.time = model::Time(std::chrono::milliseconds(1'798'214'400'123)),
                   .host = "web-7",
                   .pid = 4100,
                   .process = "shop",
                   .modules = {{"shop", "/usr/bin/shop", "9f2c", 0x55d0c0a00000},
                               {"libc.so.6", "/usr/lib/libc.so.6", "77aa", 0x7f0000000000}},
                   .pools = {pool},
                   .threads = {deadlocked_thread(4101, 4102, 0x55d0c0a01040),
                               deadlocked_thread(4102, 4101, 0x55d0c0a01080)}},
      .findings = {{.kind = model::Kind::deadlock, .summary = "Two threads", .thread_ids = {4101, 4102}}}};
}

/// In a condition wait that `function` called.
inline model::Thread sleeping_thread(int id, const std::string& name, const std::string& function) {
  const std::uint64_t offset = std::hash<std::string>()(function) % 0x100000;
  return {.id = id,
          .name = name,
          .state = model::ThreadState::waiting,
          .kernel_state = model::KernelState::sleeping,
          .wait = model::Wait{.kind = model::WaitKind::condition, .system_call = "futex"},
          .frames = {{0x7f0000003000, 1, 0x3000, "pthread_cond_wait"},
                     {0x55d0c0a00000 + offset, 0, offset, function}},
          .stack_complete = true};
}

/// The sample's process with these threads, and no pool or finding.
inline model::Dump dump_of_threads(std::vector<model::Thread> threads) {
  model::Dump dump{.snapshot = sample_dump().snapshot};
  dump.snapshot.pools.clear();
  dump.snapshot.threads = std::move(threads);
  return dump;
}

/// With something in every member that JSON held when version 1 was released.
inline model::Incident sample_incident() {
  model::Incident incident;
  incident.dump = sample_dump();
  model::Snapshot& snapshot = incident.dump.snapshot;
  const model::Time time = snapshot.time - std::chrono::milliseconds(3);
  incident.entry = {
      "20261225T160000120000000Z-exhaustion", model::Kind::exhaustion, "shop", "io", time, "Pool io is full"};
  incident.exhaustion = model::Exhaustion{.time = time, .pool = snapshot.pools[0]};
  incident.history = {{"io", {{time - std::chrono::seconds(1), 2, 1, 30, 4}}}};
  incident.stillness = model::Stillness{0.1, {4101, 4102}};
  incident.dump.hints = {"A hint."};
  incident.dump.findings[0].waiting_thread_ids = {4103};
  snapshot.notes = {"A note."};
  snapshot.throttled_share = 0.5;
  snapshot.threads.push_back({.id = 4103,
                              .namespace_id = 10,
                              .name = "reader",
                              .state = model::ThreadState::timed_waiting,
                              .kernel_state = model::KernelState::sleeping,
                              .wait = model::Wait{model::WaitKind::io, "recvfrom", true, 5,
                                                  model::recorded_resource("tcp 127.0.0.1:3306")},
                              .quiet_seconds = 30,
                              .runqueue_share = 0.25,
                              .frames = {{0x55d0c0a02000, 0, 0x2000, "inner()", "a.hpp", 3, true},
                                         {0x55d0c0a02000, 0, 0x2000},
                                         {.address = 0x1000, .interrupted = true}},
                              .stack_problem = "no unwind rules"});
  return incident;
}

inline model::Incident hostile_incident(const std::string& name) {
  model::Incident incident = sample_incident();
  model::Snapshot& snapshot = incident.dump.snapshot;
  incident.entry.summary = incident.dump.findings[0].summary = incident.history[0].pool = name;
  snapshot.process = snapshot.host = snapshot.notes[0] = snapshot.pools[0].name = name;
  snapshot.modules[0].name = snapshot.modules[0].path = name;
  incident.exhaustion->pool.workers[0].task->label = name;
  for (model::Thread& thread : snapshot.threads) {
    thread.task = thread.name = thread.pool = thread.wait->lock_name = name;
    thread.wait->resource = model::recorded_resource(name);
    thread.frames[0].function = thread.frames[0].file = name;
  }
  return incident;
}

}  // namespace threadvitals::test
