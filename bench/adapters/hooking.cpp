// What each adapter adds to an empty task, as more threads share one probe.
//
// Where the library allows it, each thread feeds a queue of its own. Contention for one queue costs the
// library far more than the probe does, and varies by more between runs.
#include <asio/any_io_executor.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include <threadvitals/threadvitals.h>
#include <threadvitals/adapters/asio.hpp>
#include <threadvitals/adapters/httplib.hpp>
#include <threadvitals/adapters/tbb.hpp>

#include "adapters/cost_table.hpp"

namespace threadvitals::bench {
namespace {

constexpr int batch = 64;

[[gnu::noinline]] void nothing() { asm volatile(""); }

/// Queues and runs `count` tasks, a batch at a time.
template <class Queue, class Run>
void in_batches(int count, Queue queue, Run run) {
  for (; count > 0; count -= batch) {
    for (int i = 0; i < batch; ++i) queue(i);
    run();
  }
}

/// `dress` turns the context's executor, or the probed one, into the one that is posted to.
template <class Dress>
auto asio_cost(Dress dress) {
  return [dress](int threads, bool hooked) {
    PoolProbe probe;
    return cpu_per_task(tasks_for(threads), threads, [&](int share) {
      asio::io_context context;
      const auto feed = [&](const auto& executor) {
        in_batches(
            share, [&](int) { asio::post(executor, [] { nothing(); }); },
            [&] { context.restart(), context.run(); });
      };
      hooked ? feed(dress(probed(context, probe))) : feed(dress(context.get_executor()));
    });
  };
}

double labelled_cost(int threads, bool hooked) {
  const auto label = [](auto executor) {
    if constexpr (requires { executor.labelled(""); }) {
      return executor.labelled("check out");
    } else {
      return executor;
    }
  };
  return asio_cost(label)(threads, hooked);
}

double wrap_cost(int threads, bool hooked) {
  PoolProbe probe;
  return cpu_per_call(tasks_for(threads), threads,
                      [&] { hooked ? probe.wrap([] { nothing(); })() : nothing(); });
}

double tbb_cost(int threads, bool hooked) {
  const auto feed = [&](auto&& group, int share) {
    in_batches(
        share, [&](int) { group.run([] { nothing(); }); }, [&] { group.wait(); });
  };
  ProbedArena shared({}, 1, 1);
  return cpu_per_task(tasks_for(threads), threads, [&](int share) {
    tbb::task_arena(1, 1).execute(
        [&] { hooked ? feed(ProbedTaskGroup(shared), share) : feed(tbb::task_group(), share); });
  });
}

double httplib_cost(int threads, bool hooked) {
  httplib::Server server;
  server.new_task_queue = [&] { return new httplib::ThreadPool(threads); };
  if (hooked) use_thread_pool(server, PoolOptions::fixed("http", threads, unbounded));
  constexpr int connections = 1 << 16;
  return cpu_per_task(connections, [&] {
    const std::unique_ptr<httplib::TaskQueue> queue(server.new_task_queue());
    for (int i = 0; i < connections; ++i) queue->enqueue(nothing);
    queue->shutdown();
  });
}

double guard_cost(int threads, bool hooked) {
  PoolProbe probe;
  return cpu_per_call(tasks_for(threads), threads, [&] {
    const auto turn = hooked ? probe.task("turn") : PoolProbe::TaskGuard();
    nothing();
  });
}

double c_cost(int threads, bool hooked) {
  threadvitals_probe* probe = threadvitals_probe_create(nullptr);
  const double cost = cpu_per_task(tasks_for(threads), threads, [&](int share) {
    threadvitals_ticket tickets[batch];
    const auto run = [&] {
      for (threadvitals_ticket& ticket : tickets) {
        threadvitals_task task;
        if (hooked) threadvitals_task_begin(&task, probe, &ticket, "job");
        nothing();
        if (hooked) threadvitals_task_end(&task);
      }
    };
    in_batches(
        share, [&](int i) { tickets[i] = hooked ? threadvitals_task_queue(probe) : threadvitals_ticket{}; },
        run);
  });
  threadvitals_probe_destroy(probe);
  return cost;
}

void print_table() {
  print_heading(
      "Nanoseconds of CPU that hooking adds to a task (the cost without it), and its ratio to "
      "prometheus-cpp's objects, for which the goal is at most 0.33");
  print_row("No adapter: probe.wrap, called at once", wrap_cost);
  print_row("Asio, post", asio_cost([](auto executor) { return executor; }));
  print_row("Asio, labelled", labelled_cost);
  print_row("Asio, strand", asio_cost([](auto executor) { return asio::make_strand(executor); }));
  print_row("Asio, any_io_executor",
            asio_cost([](auto executor) { return asio::any_io_executor(executor); }));
  print_row("oneTBB, task_group", tbb_cost);
  print_row("cpp-httplib, in place of its own pool", httplib_cost);
  print_row("Event loop", guard_cost);
  print_row("C, with a ticket", c_cost);
}

}  // namespace
}  // namespace threadvitals::bench

int main() { threadvitals::bench::print_table(); }
