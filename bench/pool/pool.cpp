// ThreadPool, with all its accounting, beside bare pools. `bench_pool options` times only the task options.
#include <array>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

#include <threadvitals/thread_pool.hpp>

#include "core/pool/coroutines.hpp"
#include "pool/peers.hpp"
#include "pool/workloads.hpp"

namespace {

namespace tv = threadvitals;
using namespace tv::bench;

const std::size_t default_capacity = tv::PoolOptions().queue_capacity;

struct OurPool : tv::ThreadPool {
  explicit OurPool(int workers, std::size_t capacity = default_capacity)
      : ThreadPool({.core_threads = static_cast<std::size_t>(workers),
                    .max_threads = static_cast<std::size_t>(workers),
                    .queue_capacity = capacity,
                    .rejection = tv::Rejection::block}) {
    prestart_core_threads();
  }
};

template <class Pool>
std::function<double()> tiny(int producers, auto... arguments) {
  return [=] {
    Pool pool(arguments...);
    return throughput(pool, producers, [] {}) / 1e6;
  };
}

void tiny_tasks(Jdk& jdk) {
  std::printf("Tiny tasks, millions a second; our queue and the JDK's hold %zu\n\n", default_capacity);
  std::puts(
      "| Producers/workers | ThreadPool | Asio | oneTBB | moodycamel | JDK | To the faster of Asio, oneTBB "
      "|");
  std::puts("|---|---|---|---|---|---|---|");
  for (const auto& [producers, workers] : {std::pair{1, 2}, {2, 2}, {4, 16}, {1, 200}}) {
    const std::string request = "tiny " + std::to_string(producers) + ' ' + std::to_string(workers) + ' ' +
                                std::to_string(default_capacity);
    const auto rates =
        interleaved({tiny<OurPool>(producers, workers), tiny<AsioPool>(producers, workers),
                     tiny<TbbPool>(producers, workers), tiny<MoodycamelPool>(producers, workers),
                     [&] { return jdk.run(request) / 1e6; }},
                    short_rounds);
    std::printf("| %d/%d | %.1f | %.2f | %.2f | %.2f | %.2f | %.1fx |\n", producers, workers, rates[0],
                rates[1], rates[2], rates[3], rates[4], rates[0] / std::max(rates[1], rates[2]));
  }
}

void unbounded_queue() {
  std::puts("\n| Unbounded queue | ThreadPool | Asio | Ratio |\n|---|---|---|---|");
  for (const auto& [producers, workers] : {std::pair{1, 2}, {4, 16}}) {
    const auto rates =
        interleaved({tiny<OurPool>(producers, workers, tv::unbounded), tiny<AsioPool>(producers, workers)});
    std::printf("| %d/%d | %.1f | %.2f | %.1fx |\n", producers, workers, rates[0], rates[1],
                rates[0] / rates[1]);
  }
}

void deep_queue() {
  constexpr std::size_t capacity = 65536;
  const auto rates = interleaved(
      {tiny<OurPool>(4, 16, capacity), tiny<AsioPool>(4, 16), tiny<TbbPool>(4, 16)}, short_rounds);
  std::puts("\n| Queue of 65,536 | ThreadPool | Asio | oneTBB | To the faster |\n|---|---|---|---|---|");
  std::printf("| 4/16 | %.1f | %.2f | %.2f | %.1fx |\n", rates[0], rates[1], rates[2],
              rates[0] / std::max(rates[1], rates[2]));
}

struct PoolWithOptions : OurPool {
  PoolWithOptions(int workers, tv::TaskOptions given) : OurPool(workers), options(std::move(given)) {}
  void execute(auto function) { OurPool::execute(options, std::move(function)); }

  tv::TaskOptions options;
};

/// The context is each producer's own, as a request's would be.
struct PoolWithContext : OurPool {
  using OurPool::OurPool;
  void execute(auto function) {
    static thread_local const tv::CoroutineContext context("req=7");
    context.run([&] { OurPool::execute(std::move(function)); });
  }
};

struct PoolWithFutures : OurPool {
  using OurPool::OurPool;
  void execute(auto function) { submit(std::move(function)); }
};

struct PoolWithCoroutines : OurPool {
  using OurPool::OurPool;
  template <class Function>
  Detached execute(Function function) {
    co_await schedule();
    function();
  }
};

void task_options() {
  using namespace std::chrono_literals;
  const auto with = [](const tv::TaskOptions& options) { return tiny<PoolWithOptions>(2, 2, options); };
  const std::array names{"Plain",      "A kind",    "A deadline", "A deadline and a kind",
                         "A priority", "A context", "submit",     "A coroutine"};
  const auto rates =
      interleaved({tiny<AsioPool>(2, 2), tiny<TbbPool>(2, 2), tiny<OurPool>(2, 2), with({.kind = "price"}),
                   with({.expires_after = 200ms}), with({.kind = "price", .expires_after = 200ms}),
                   with({.priority = tv::Priority::high}), tiny<PoolWithContext>(2, 2),
                   tiny<PoolWithFutures>(2, 2), tiny<PoolWithCoroutines>(2, 2)});
  std::printf(
      "\n| At 2/2 | ThreadPool | To the faster of bare Asio, %.2f, and oneTBB, %.2f |\n|---|---|---|\n",
      rates[0], rates[1]);
  for (std::size_t i = 0; i < names.size(); ++i)
    std::printf("| %s | %.2f | %.1fx |\n", names[i], rates[i + 2],
                rates[i + 2] / std::max(rates[0], rates[1]));
}

void bursts_of_tasks(Jdk& jdk) {
  std::puts("\n| Bursts of 32 | ThreadPool | JDK | Ratio |\n|---|---|---|---|");
  for (const auto& options :
       {tv::PoolOptions::cached("handoff", 0, 200, 0), tv::PoolOptions::eager("eager", 1, 200, 1024)}) {
    const auto ours = [&] {
      tv::ThreadPool pool(options);
      return bursts(pool) / 1e6;
    };
    const auto rates = interleaved({ours, [&] { return jdk.run(options.name) / 1e6; }});
    std::printf("| %s | %.2f | %.2f | %.1fx |\n", options.name.c_str(), rates[0], rates[1],
                rates[0] / rates[1]);
  }
}

void idle_pool() {
  OurPool ours(2);
  AsioPool asio(2);
  Latency last;
  const auto cpu = [&] { return last.cpu_seconds_per_task * 1e6; };
  const auto results = interleaved({[&] { return (last = latency(ours)).median_seconds * 1e6; }, cpu,
                                    [&] { return (last = latency(asio)).median_seconds * 1e6; }, cpu});
  std::puts("\n| Idle pool, µs | ThreadPool | Asio | Ratio |\n|---|---|---|---|");
  std::printf("| Submit to start, p50 | %.1f | %.1f | %.2fx |\n", results[0], results[2],
              results[0] / results[2]);
  std::printf("| CPU per task | %.1f | %.1f | %.2fx |\n", results[1], results[3], results[1] / results[3]);

  const double before = process_cpu_seconds();
  std::this_thread::sleep_for(std::chrono::seconds(1));
  std::printf("\nCPU of this whole process in an idle second: %.0f µs\n",
              (process_cpu_seconds() - before) * 1e6);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "options") {
    task_options();
    return 0;
  }
  {
    Jdk jdk;
    tiny_tasks(jdk);
    bursts_of_tasks(jdk);
  }
  deep_queue();
  unbounded_queue();
  task_options();
  idle_pool();
}
