#pragma once

#include "observer/model/history.hpp"
#include "observer/render/samples.hpp"

namespace threadvitals::test {

/// Ten seconds, in the fourth to sixth of which two workers wait for a lock that main holds. For the last
/// two, main runs and has no stack.
inline model::History ten_seconds() {
  const model::Snapshot process = dump_of_threads({}).snapshot;
  const auto at = [&](int second) { return process.time + std::chrono::seconds(second); };
  const model::Frame serve{0x55d0c0a03000, 1, 0x3000, "shop::serve(int)"};
  model::History history{
      .process = process,
      .since = at(0),
      .until = at(10),
      .stacks = {{{{0x7f0000003000, 0, 0x3000, "pthread_cond_wait"}, serve}, true},
                 {{{0x7f0000001000, 0, 0x1000, "pthread_mutex_lock"},
                   {0x55d0c0a01234, 1, 0x1234, "shop::find(int)", "/src/shop.hpp", 7, true},
                   {0x55d0c0a01234, 1, 0x1234, "shop::handle(int)", "/src/shop.cpp", 42},
                   serve},
                  true},
                 {{{0x55d0c0a04000, 1, 0x4000, "shop::compact()"}, {0x55d0c0a05000, 1, 0x5000}}, false},
                 {}},
      .activities = {{.stack = 0,
                      .state = model::ThreadState::waiting,
                      .kernel_state = model::KernelState::sleeping,
                      .wait_kind = model::WaitKind::condition,
                      .idle = true,
                      .pool = "orders"},
                     {.stack = 1,
                      .state = model::ThreadState::blocked,
                      .kernel_state = model::KernelState::sleeping,
                      .wait_kind = model::WaitKind::mutex,
                      .lock_name = "g_sessions",
                      .owner_id = 4100,
                      .pool = "orders",
                      .task = "cart 17"},
                     {.stack = 2},
                     {.stack = 3}},
      .threads = {{4100, "main", {{at(3), at(6), 2}, {at(6), at(8), 2}, {at(8), at(10), 3}}},
                  {4101, "orders-1", {{at(0), at(3), 0}, {at(3), at(6), 1}, {at(6), at(10), 0}}},
                  {4102, "orders-2", {{at(3), at(6), 1}}}},
      .pools = {{"orders", {{at(3), 2, 5, 0, 1}}}},
      .episodes = {{at(3), at(6), "2 threads waited for g_sessions"}}};
  // A library comes first, as it does wherever the first thread is asleep.
  std::swap(history.process.modules[0], history.process.modules[1]);
  return history;
}

}  // namespace threadvitals::test
