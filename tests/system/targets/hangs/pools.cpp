// Pools that wait for each other.
#include <unistd.h>

#include <latch>
#include <mutex>
#include <threadvitals/thread_pool.hpp>

#include "hangs.hpp"

std::mutex g_cache;

namespace hang {

namespace tv = threadvitals;

tv::ThreadPool& two_workers(const char* name, std::size_t queue = 100,
                            tv::Rejection rejection = tv::Rejection::abort) {
  auto options = tv::PoolOptions::fixed(name, 2, queue);
  options.stuck_after = std::chrono::seconds(1);
  options.rejection = rejection;
  return *new tv::ThreadPool(options);
}

/// Both workers of `pool` are in a task before either goes on to `body`.
void fill(tv::ThreadPool& pool, const char* label, const std::function<void()>& body) {
  auto* both_started = new std::latch(2);
  for (int i = 0; i < 2; ++i) pool.execute(label, [=] { both_started->arrive_and_wait(), body(); });
}

OWN_FRAME void query_database() {
  ::sleep(100'000);
  stay();
}

}  // namespace hang

Hangs hangs_between_pools() {
  using namespace hang;
  Hangs all;
  all["cross"] = [] {
    tv::ThreadPool &cpu = two_workers("cpu"), &io = two_workers("io");
    fill(cpu, "request", [&] { io.submit("fetch", [&] { cpu.submit("decode", [] {}).get(); }).get(); });
  };
  all["holding"] = [] {
    two_workers("cpu").execute("request", [&io = two_workers("io")] {
      const std::lock_guard lock(g_cache);
      io.submit("refill", [] { const std::lock_guard again(g_cache); }).get();
    });
  };
  all["slow"] = [] {
    tv::ThreadPool& cpu = two_workers("cpu");
    fill(cpu, "request", [&io = two_workers("io")] { io.submit("fetch", query_database).get(); });
    cpu.execute("request", [] {});
  };
  all["block"] = [] {
    tv::ThreadPool& stage = two_workers("stage", 2, tv::Rejection::block);
    fill(stage, "split", [&] {
      while (true) stage.execute("part", [] {});
    });
  };
  return all;
}
