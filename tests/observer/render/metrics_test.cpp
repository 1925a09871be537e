#include "observer/render/metrics.hpp"

#include <doctest/doctest.h>

#include <locale>

#include "observer/render/json.hpp"
#include "observer/render/samples.hpp"
#include "support/contains.hpp"
#include "support/scrape.hpp"

namespace threadvitals::test {
namespace {

model::ProcessStatus sample_status(const std::string& name) {
  const model::Dump dump = sample_dump();
  model::ProcessStatus status{.process = name,
                              .pid = 4100,
                              .stacks_readable = true,
                              .pools = dump.snapshot.pools,
                              .groups = {{.name = name, .sleeping = 2, .cpu_seconds = 1.5}},
                              .findings = dump.findings};
  model::Pool& pool = status.pools[0];
  pool.name = name;
  pool.queue_capacity.reset();
  pool.submitted = 123'456'789'012;
  pool.run.counts.front() = 1000;
  pool.run.counts.back() = 1;
  return status;
}

struct GermanNumbers : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

}  // namespace

TEST_CASE("a scrape has exact values, whatever the host's locale") {
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new GermanNumbers));
  const std::string text = render::metrics(std::vector{sample_status("a"), {.process = "absent"}}, 0.5);
  std::locale::global(before);
  for (const char* line :
       {R"(up{process="a"} 1)", R"(up{process="absent"} 0)",
        R"(incidents_total{process="absent",kind="unclean_exit"} 0)",
        R"(pool_queue_capacity_tasks{process="a",pool="a"} +Inf)",
        R"(pool_tasks_submitted_total{process="a",pool="a"} 123456789012)",
        R"(pool_tasks_rejected_total{process="a",pool="a",reason="exhausted"} 5)",
        R"(pool_worker_deaths_total{process="a",pool="a",cause="vanished"} 0)",
        R"(pool_task_run_seconds_bucket{process="a",pool="a",le="1e-05"} 1000)",
        R"(pool_task_run_seconds_bucket{process="a",pool="a",le="0.025"} 1000)",
        R"(pool_task_run_seconds_bucket{process="a",pool="a",le="+Inf"} 1001)",
        R"(threads{process="a",group="a",state="sleeping"} 2)",
        R"(thread_cpu_seconds_total{process="a",group="a"} 1.5)", R"(deadlocked_threads{process="a"} 2)",
        R"(findings{process="a",kind="deadlock",pool=""} 1)",
        R"(findings{process="a",kind="starvation",pool="a"} 0)"}) {
    CHECK_HAS(text, std::string("\nthreadvitals_") + line + '\n');
  }
  CHECK(promtool_complaints_about(text) == "");
}

TEST_CASE("a scrape has the waiting threads by kind, and the longest wait for a lock") {
  model::ProcessStatus status = sample_status("a");
  status.groups[0].waiting = {{model::WaitKind::mutex, 12}, {model::WaitKind::file_lock, 1}};
  status.groups[0].longest_lock_wait_seconds = 41.5;
  status.findings = {{.kind = model::Kind::stall}};
  const std::string text = render::metrics(std::vector{status}, 0);
  for (const char* line : {R"(threads_waiting{process="a",group="a",kind="mutex"} 12)",
                           R"(threads_waiting{process="a",group="a",kind="file_lock"} 1)",
                           R"(thread_longest_lock_wait_seconds{process="a",group="a"} 41.5)",
                           R"(findings{process="a",kind="stall",pool=""} 1)"}) {
    CHECK_HAS(text, std::string("\nthreadvitals_") + line + '\n');
  }
  CHECK(promtool_complaints_about(text) == "");
}

TEST_CASE("a process that is not checked has no 0 for what needs its stacks") {
  std::vector processes{sample_status("a")};
  processes[0].findings.clear();
  const std::string checked = render::metrics(processes, 0);
  CHECK(render::findings_json(processes) == "{\"findings\":[]}\n");
  processes[0].unchecked = "no stacks";
  const std::string unchecked = render::metrics(processes, 0);
  for (const char* series :
       {"deadlocked_threads{", "thread_longest_lock_wait_seconds{", R"(findings{process="a",kind="deadlock")",
        R"(findings{process="a",kind="stall")", R"(findings{process="a",kind="starvation")",
        R"(findings{process="a",kind="abandoned_lock")"}) {
    CHECK_HAS(checked, series);
    CHECK_FALSE(has(unchecked, series));
  }
  CHECK_HAS(unchecked, R"(findings{process="a",kind="exhaustion",pool="a"} 0)");
  CHECK_HAS(render::findings_json(processes), R"("unchecked":[{"process":"a","reason":"no stacks"}])");
}

TEST_CASE("promtool takes a scrape with hostile names") {
  std::vector<model::ProcessStatus> processes;
  processes.reserve(hostile_names.size());
  for (const std::string& name : hostile_names) processes.push_back(sample_status(name));
  const std::string text = render::metrics(processes, 0);
  CHECK_HAS(text, R"(up{process="say \"hi\" \\"} 1)");
  CHECK_HAS(text, R"(up{process="订单处理"} 1)");
  CHECK(promtool_complaints_about(text) == "");
}

TEST_CASE("no label has a control character") {
  const std::string text = render::metrics(std::vector{sample_status("a\x1b[2J\a\r")}, 0);
  CHECK_HAS(text, R"(group="a\\x1b[2J\\x07\\x0d")");
  CHECK(text.find_first_of("\x1b\a\r") == std::string::npos);
}

TEST_CASE("/pools says what each worker runs and since when") {
  const std::string text = render::pools_json(std::vector{sample_status("a")}, sample_dump().snapshot.time);
  CHECK_HAS(text, R"("pools":[{"process":"a","name":"a","kind":"thread_pool","state":"running","threads":2)");
  CHECK_HAS(
      text,
      R"({"namespaceThreadId":8,"task":"pay 1","taskSeconds":12.5,"since":"2026-12-25T15:59:47.623Z"})");
}

}  // namespace threadvitals::test
