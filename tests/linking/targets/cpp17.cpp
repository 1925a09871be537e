// Uses all that is promised to C++17, and prints how many tasks each probe counted.
#include <threadvitals/monitor.h>

#include <asio/any_io_executor.hpp>
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <iostream>
#include <threadvitals/adapters/asio.hpp>
#include <threadvitals/adapters/prometheus.hpp>
#include <threadvitals/adapters/tbb.hpp>
#include <threadvitals/threadvitals.hpp>
namespace tv = threadvitals;

static_assert(__cplusplus == 201703L, "a target has raised the standard");

int main() {
  tv::MonitorOptions options;
  options.listen = "";
  const tv::Monitor monitor(options);

  tv::PoolProbe plain;
  plain.wrap("wrapped", [] {})();
  { const auto running = plain.task("guarded"); }
  std::cout << "probe " << plain.stats().completed << '\n';

  asio::thread_pool pool(1);
  tv::PoolProbe probe;
  const auto executor = tv::probed(pool, probe);
  asio::post(executor.labelled("labelled"), [] {});
  asio::post(asio::make_strand(executor), [] {});
  asio::post(asio::any_io_executor(executor), [] {});
  pool.join();
  std::cout << "asio " << probe.stats().completed << '\n';

  tv::ProbedArena arena(tv::ProbeOptions(), 1);
  tv::ProbedTaskGroup group(arena);
  arena.execute([&] {
    group.run("labelled", [] {});
    group.wait();
  });
  std::cout << "tbb " << arena.probe().stats().completed << '\n';

  tv::PoolProbe with_kinds;
  auto task = [&] {
    const tv::TaskContext context("req=7");
    return with_kinds.wrap("wrapped", "read", [] {
      tv::relabel("relabelled");
      std::cout << "context " << tv::TaskContext::current() << '\n';
    });
  }();
  task();
  { const auto running = with_kinds.task("guarded", "write"); }
  std::cout << "kinds " << with_kinds.stats().completed << '\n';

  for (const auto& family : tv::prometheus_collectable(monitor)->Collect()) std::cout << family.name << '\n';
}
