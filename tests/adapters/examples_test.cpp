#include <threadvitals/adapters/httplib.hpp>

#include <filesystem>
#include <type_traits>

#include "adapters/watched_program.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {

TEST_CASE("the oneTBB example") { CHECK(check_backlog_example("tbb") == "20005 tasks\n"); }

TEST_CASE("the C example") { check_backlog_example("pthread_pool"); }

TEST_CASE("the event loop example") {
  WatchedProgram example({built("example_event_loop")});
  example.check_comes_to({{"pool_tasks_submitted_total", 20'000},
                          {"pool_tasks_completed_total", 19'999},
                          {"pool_active_threads", 1},
                          {"pool_stuck_tasks", 1}});
  example.check_incident("stuck_task", 1, "check out");
  CHECK(example.finish() == "20000 tasks\n");
}

TEST_CASE("the cpp-httplib example") {
  WatchedProgram example({built("example_httplib")});
  const std::string shop = example.process.read_line();
  const auto customers = [&](const std::string& path, const char* at_once) {
    return std::vector<std::string>{"curl",
                                    "--disable",
                                    "--noproxy",
                                    "*",
                                    "--silent",
                                    "--header",
                                    "Connection: close",
                                    "--parallel",
                                    "--parallel-immediate",
                                    "--parallel-max",
                                    at_once,
                                    shop + path};
  };
  CHECK(times_in(run(customers("/price?cart=[1-300]", "4")).out, "42\n") == 300);
  example.check_comes_to({{"pool_tasks_completed_total", 300}, {"pool_active_threads", 0}});

  Child served(customers("/checkout?cart=[1-4]", "4"));
  REQUIRE(eventually([&] {
    return times_in(example.get("/threaddump?format=json"), R"("methodName":"reserve_stock)") == 4;
  }));
  Child waiting(customers("/checkout?cart=[1-8]", "8"));
  example.check_comes_to({{"pool_active_threads", 4}, {"pool_queued_tasks", 8}});
  // A version of httplib that can refuse a connection closes it without an answer.
  CHECK(fetch(shop + "/price").status == (std::is_void_v<detail::EnqueueResult> ? 503 : 0));
  example.check_comes_to({{"pool_tasks_rejected_total", 1}, {"pool_tasks_submitted_total", 312}});
  example.check_incident("exhaustion", 4, "connection");
  CHECK(example.finish() == "312 tasks\n");
  CHECK(times_in(served.finish().out, "paid") == 4);
}

}  // namespace threadvitals::test
