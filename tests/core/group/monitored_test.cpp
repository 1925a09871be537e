// A group as a real Monitor shows it.
#include <thread>

#include "core/group/groups.hpp"
#include "monitor/monitored.hpp"
#include "observer/render/json.hpp"

namespace threadvitals::test {

TEST_CASE("a group is a pool in metrics, /pools and dumps, with every lane and its producer blocked") {
  Monitored shop;
  shop.start();
  Journal journal;
  ExecutorGroup<int> group({.name = "replay", .lanes = 1, .queue_capacity = 5}, journal.handler());
  journal.block(group, "orders");
  send(group, "say \"hi\"\n\xff", {1, 2});
  std::jthread producer([&] { send(group, "orders", range(1, 6)); });

  const Incident incident = shop.incident(1);
  CHECK(incident.kind == "exhaustion");
  CHECK_HAS(incident.summary,
            "Pool replay is exhausted: key \"orders\" is full, with 5 messages; its one worker");
  CHECK(shop.metric("findings", "kind=\"exhaustion\"") == 1);
  CHECK(shop.metric("pool_active_threads") == 1);
  CHECK(shop.metric("pool_queued_tasks") == 7);
  CHECK(shop.metric("pool_oldest_queued_task_age_seconds") > 0);
  CHECK(shop.metric("pool_halted_keys") == 0);

  const std::string pools = shop.get("/pools").body;
  CHECK_HAS(pools, R"("name":"replay","kind":"group")");
  CHECK_HAS(pools, R"("keyCapacity":5,"keys":2,"haltedKeys":0,"inHandlers":1,"stalledProducers":1)");
  CHECK_HAS(pools, R"("deepestKeys":[{"key":"orders","queued":5,)");
  CHECK_HAS(pools, R"({"key":"say \"hi\"\n\ufffd","queued":2,)");
  CHECK_HAS(shop.get("/threaddump?format=json").body, R"("pool":"replay","task":"orders")");
  CHECK_HAS(shop.get("/threaddump").body, "\"orders\"  queued 5 of 5, the oldest for ");

  journal.gate.open();
  producer.join();
  CHECK(group.flush());
  const std::string metrics = shop.get("/metrics").body;
  CHECK(value_in(metrics, "findings", {"kind=\"exhaustion\""}) == 0);
  CHECK(value_in(metrics, "pool_tasks_completed_total") == 9);
  CHECK(value_in(metrics, "pool_batch_messages_sum") == 9);
  CHECK(value_in(metrics, "pool_batch_messages_count") == static_cast<double>(journal.calls().size()));
  CHECK(value_in(metrics, "pool_batch_messages_bucket", {"le=\"4\""}) ==
        static_cast<double>(journal.calls().size() - 1));
  CHECK_FALSE(has(metrics, "orders"));
  CHECK(promtool_complaints_about(metrics) == "");
}

TEST_CASE("a halted key is a finding and an incident until it is resumed") {
  Monitored shop;
  shop.start();
  Journal journal;
  ExecutorGroup<int> group({.name = "replay", .lanes = 2}, journal.handler());
  CHECK(shop.metric("findings", "kind=\"halted_key\"") == 0);
  send(group, "orders", {poison});

  const Incident incident = shop.incident(1);
  CHECK(incident.kind == "halted_key");
  CHECK_HAS(incident.summary, "Group replay has 1 halted key: \"orders\" has been halted for ");
  CHECK_HAS(incident.summary, "with 1 message waiting, by std::runtime_error: no such column");
  CHECK(eventually([&] { return has(shop.log.text(), "no such column"); }));
  CHECK(shop.metric("pool_halted_keys") == 1);
  CHECK(shop.metric("pool_batch_failures_total") == 1);
  CHECK(shop.metric("findings", "kind=\"halted_key\"") == 1);
  CHECK(shop.get("/health").status == 200);
  CHECK(shop.get("/health?check=halted_key").status == 503);

  // A stored incident keeps its keys.
  const std::string stored = shop.get("/incidents/" + incident.id + "?format=json").body;
  CHECK_HAS(stored, R"("failure":"std::runtime_error: no such column")");
  CHECK_HAS(render::json(std::get<model::Incident>(render::parse_json(stored))),
            stored.substr(stored.find("\"keyCapacity\""),
                          stored.find("\"workers\"") - stored.find("\"keyCapacity\"")));

  journal.cured = true;
  CHECK(group.resume("orders"));
  CHECK(group.flush());
  CHECK(shop.metric("pool_halted_keys") == 0);
  CHECK(shop.get("/health?check=halted_key").status == 200);
}

TEST_CASE("a stuck batch and a dead lane are named by their key") {
  Monitored shop;
  shop.start();
  Gate gate;
  ExecutorGroup<int> group({.name = "replay", .lanes = 1, .stuck_after = 1ms},
                           [&, died = false](Batch<int>) mutable {
                             if (!std::exchange(died, true)) ::pthread_exit(nullptr);
                             gate.pass();
                           });
  group.execute("orders", 1);
  const std::string summaries = shop.incident(1).summary + shop.incident(2).summary;
  CHECK_HAS(summaries, "of pool replay died in task \"orders\"");
  CHECK_HAS(summaries, "Pool replay has 1 stuck task: task \"orders\"");
  CHECK(shop.metric("pool_worker_deaths_total", "thread_exit") == 1);
  gate.open();
}

}  // namespace threadvitals::test

TEST_CASE("an on_failure that throws is ten lines in the Monitor's sink") {
  const threadvitals::test::LogLines log;
  {
    const tv::Monitor monitor({.listen = "", .max_dumps = 0, .log_sink = log});
    NumberGroup group(
        {.name = "failing", .lanes = 1, .check_interval = 1ms}, [](tv::Batch<int>) { throw 1; },
        [](const tv::Failure<int>&) -> tv::Recovery { throw 2; });
    for (int key = 0; key < 500; ++key) group.execute(std::to_string(key), key);
  }
  CHECK(log.count("on_failure of pool failing threw int") == 10);
  CHECK(log.count("had not handled (500)") == 1);
}
