#include <malloc.h>
#include <prometheus/exposer.h>

#include <threadvitals/adapters/prometheus.hpp>

#include "monitor/monitored.hpp"
#include "support/sanitized.hpp"
#include "support/scrape.hpp"

namespace threadvitals::test {

TEST_CASE_FIXTURE(Monitored, "metrics answer while every worker is blocked") {
  start();
  const FullPool full("orders", 3);
  CHECK(metric("pool_active_threads", R"(pool="orders")") == 3);
  CHECK(metric("up") == 1);
  CHECK(metric("stacks_readable") == 1);
  CHECK(eventually([&] { return metric("threads", R"(group="orders",state="sleeping")") == 3; }));
  CHECK_HAS(get("/pools").body, R"("task":"task 3")");
  CHECK(promtool_complaints_about(get("/metrics").body) == "");
}

TEST_CASE_FIXTURE(Monitored, "pools and threads with hostile names break no scrape and no JSON") {
  start();
  std::vector<std::unique_ptr<FullPool>> pools;
  for (const char* name :
       {"say \"hi\" \\", "two\nlines", "<b>html</b>", "x订单处理线程池", "cut\xe8\xae", "cut\xe8"}) {
    pools.push_back(std::make_unique<FullPool>(name, 1));
  }
  ::pthread_setname_np(::pthread_self(), std::string("x订单处理线程").substr(0, 15).c_str());
  const std::string text = get("/metrics").body;
  CHECK(occurrences(text, "\nthreadvitals_pool_threads{") == 6);
  CHECK_HAS(text, "group=\"x订单处理\xef\xbf\xbd\"");
  CHECK(promtool_complaints_about(text) == "");

  // The store parses the JSON file to serve it.
  pools[1]->reject();
  CHECK_HAS(get("/incidents/" + incident(1).id).body, "Pool two\\nlines is exhausted");
  ::pthread_setname_np(::pthread_self(), "monitor_test");
}

TEST_CASE_FIXTURE(Monitored, "10,000 pools come and go, and series and memory return to where they were" *
                                 doctest::skip(sanitized)) {
  start();
  const auto churn = [&](int batches) {
    for (int batch = 0; batch < batches; ++batch) {
      std::vector<std::unique_ptr<PoolProbe>> probes;
      for (int i = 0; i < 100; ++i) {
        probes.push_back(std::make_unique<PoolProbe>(ProbeOptions{.name = std::to_string(batch * 100 + i)}));
        probes.back()->wrap([] {})();
      }
      if (batch % 10 == 0) CHECK(occurrences(get("/metrics").body, "\nthreadvitals_pool_threads{") == 100);
    }
  };
  churn(1);
  const std::size_t bytes = ::mallinfo2().uordblks;
  churn(100);
  CHECK(occurrences(get("/metrics").body, "\nthreadvitals_pool_") == 0);
  // Less than 50 bytes a pool.
  CHECK(eventually([&] { return ::mallinfo2().uordblks < bytes + 500'000; }));
}

TEST_CASE_FIXTURE(Monitored, "a host's own exposer can serve the metrics" * doctest::skip(sanitized)) {
  options.listen = "";
  start();
  CHECK(monitor->port() == 0);
  ThreadPool pool(PoolOptions::fixed("orders", 2, 10));
  for (int i = 0; i < 7; ++i) pool.submit([] {}).get();

  prometheus::Exposer exposer("127.0.0.1:0");
  const auto collectable = prometheus_collectable(*monitor);
  exposer.RegisterCollectable(collectable);
  const std::string url =
      "http://127.0.0.1:" + std::to_string(exposer.GetListeningPorts().at(0)) + "/metrics";
  const std::string text = fetch(url).body;
  CHECK_HAS(text, "threadvitals_pool_tasks_completed_total{process=\"shop\",pool=\"orders\"} 7\n");
  CHECK_HAS(text, "threadvitals_pool_max_threads{process=\"shop\",pool=\"orders\"} 2\n");
  CHECK_HAS(text, "threadvitals_pool_task_run_seconds_count{process=\"shop\",pool=\"orders\"} 7\n");
  CHECK(promtool_complaints_about(text.substr(text.find("# HELP threadvitals_"))) == "");

  monitor.reset();
  const Reply after = fetch(url);
  CHECK(after.status == 200);
  CHECK_FALSE(has(after.body, "threadvitals_"));
}

}  // namespace threadvitals::test
