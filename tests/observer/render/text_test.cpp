#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "observer/render/format.hpp"
#include "observer/render/json.hpp"
#include "observer/render/samples.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {
namespace {

std::string folded_text(const model::Dump& dump) { return render::dump(dump, render::Format::text); }

std::string unfolded_text(const model::Dump& dump) {
  return render::dump(dump, render::Format::text, {.all = true});
}

model::Dump dump_with_frames(std::vector<model::Frame> frames) {
  model::Thread thread = sleeping_thread(4101, "worker", "");
  thread.frames = std::move(frames);
  return dump_of_threads({thread});
}

}  // namespace

TEST_CASE("idle threads take a line, and have their stacks in the whole text") {
  model::Thread parked = sleeping_thread(4101, "parked", "next_job(int)");
  parked.idle = true;
  const model::Dump dump = dump_of_threads({parked, sleeping_thread(4102, "busy", "query()")});
  const std::string text = folded_text(dump);
  CHECK_HAS(text, "1 thread idle\n  parked (4101) is in a condition wait under next_job\n");
  CHECK_HAS(text, "#1   query()");
  CHECK_FALSE(has(text, "next_job(int)"));
  CHECK_HAS(text, "`dump --all`");

  const std::string whole = unfolded_text(dump);
  CHECK(whole.find("#1   query()") < whole.find("#1   next_job(int)"));
  CHECK_HAS(whole, "#1   next_job(int)");
  CHECK_FALSE(has(whole, "--all"));
  for (const auto format : {render::Format::jstack, render::Format::json, render::Format::folded})
    CHECK(render::dump(dump, format) == render::dump(dump, format, {.all = true}));
}

TEST_CASE("of 400 workers in one place, text has the oldest tasks and a count") {
  model::Dump dump = dump_of_threads({});
  for (int i = 0; i < 400; ++i) {
    model::Thread& worker = dump.snapshot.threads.emplace_back(sleeping_thread(5000 + i, "io", "query()"));
    worker.pool = "io";
    worker.task = "cart " + std::to_string(i);
    worker.task_seconds = i == 200 ? 100 : i * 0.1;
  }
  CHECK_HAS(folded_text(dump), R"(400 threads WAITING (condition) in futex
  io (5200)  pool io, task "cart 200" for 100 s
  io (5399)  pool io, task "cart 399" for 40 s
  io (5398)  pool io, task "cart 398" for 40 s
  and 397 more: io
    #0 )");
  CHECK(std::ranges::count(unfolded_text(dump), '"') == 800);
}

TEST_CASE("a cycle's threads keep their lines in a crowd with the same stack") {
  model::Dump dump = sample_dump();
  for (int id = 4110; id < 4150; ++id)
    dump.snapshot.threads.emplace_back(deadlocked_thread(id, 4101, 0x1080)).task_seconds = 50;
  CHECK_HAS(folded_text(dump), "\n  io-1 (4101)  pool io");
  CHECK_HAS(folded_text(dump), "\n  io-2 (4102)  pool io");
  CHECK_HAS(folded_text(dump), "and 39 more: io");
}

TEST_CASE("stacks come in the order of the findings and then of the summary, ten at most") {
  model::Dump dump = dump_of_threads({});
  for (int id = 1; id <= 12; ++id) {
    const std::string number = std::to_string(id);
    dump.snapshot.threads.push_back(sleeping_thread(id, "t", "step" + number + "()"));
  }
  dump.findings = {{.kind = model::Kind::stall, .summary = "A stall", .thread_ids = {12}}};
  dump.highlights = {{"First.", {11}}, {"Second.", {3}}};
  const std::string text = folded_text(dump);
  CHECK(text.find("step12()") < text.find("step11()"));
  CHECK(text.find("step11()") < text.find("step3()"));
  CHECK(text.find("step3()") < text.find("step1()"));
  CHECK_HAS(text, "2 threads with other stacks\n  t (10) is in a condition wait under step10\n");
  CHECK_HAS(unfolded_text(dump), "step10()");
}

TEST_CASE("of a runtime's frames, text keeps the call that the application made") {
  const std::string giant = "void shop::visit<" + std::string(200, 'T') + ">(int)";
  const model::Dump dump = dump_with_frames({{1, 1, 1, "poll"},
                                             {2, 1, 2, ""},
                                             {3, 1, 3, "getaddrinfo"},
                                             {4, 0, 4, giant},
                                             {5, 0, 5, "std::function<void ()>::operator()() const"},
                                             {6, 0, 6, "serve()"},
                                             {7, 1, 7, "start_thread"}});
  CHECK_HAS(folded_text(dump), R"(  worker (4101)
    #2   getaddrinfo  (libc.so.6+0x3)
    #3   shop::visit  (shop+0x4)
    #5   serve()  (shop+0x6)

)");
  for (const std::string& part : {giant, std::string("#0   poll"), std::string("#6   start_thread")})
    CHECK_HAS(unfolded_text(dump), part);
  CHECK_HAS(folded_text(dump_with_frames({{1, 1, 1, "poll"}})), "#0   poll");
}

TEST_CASE("a deep stack keeps its two ends") {
  const std::string text =
      folded_text(dump_with_frames(std::vector(1000, model::Frame{1, 0, 1, "descend()"})));
  CHECK_HAS(text, "#19  descend()  (shop+0x1)\n         976 more frames\n    #996 descend()");
  CHECK_HAS(text, "#999 descend()");
}

TEST_CASE("a thread's line says what it waits for, also when read back from JSON") {
  using model::WaitKind;
  const std::pair<model::Wait, const char*> cases[] = {
      {{.kind = WaitKind::lock, .lock_name = "the GIL", .owner_id = 4102},
       "waits for the GIL, held by holder (4102)"},
      {{.kind = WaitKind::lock, .lock_name = "SAVINGS"}, "waits for SAVINGS"},
      {{.kind = WaitKind::mutex,
        .lock_name = "m",
        .owner_id = 813,
        .owner_namespace_id = 9,
        .owner_pids = {812}},
       "waits for m, held by flusher (813) of indexer (pid 812)"},
      {{.kind = WaitKind::mutex, .lock_name = "m", .owner_id = 901, .owner_pids = {900}},
       "waits for m, held by thread 901 of process 900"},
      {{.kind = WaitKind::mutex, .lock_name = "m", .owner_namespace_id = 9, .confirmed = true},
       "waits for m, held by thread 9, which is gone from this process"},
      {{.kind = WaitKind::file_lock,
        .resource = model::recorded_resource("/run/a.lock"),
        .owner_pids = {812, 900}},
       "waits for a lock on /run/a.lock, held by indexer (pid 812) among 2 processes"},
      {{.kind = WaitKind::future, .pool = "cpu", .task = "decode"},
       R"(waits for task "decode", queued in pool cpu)"},
      {{.kind = WaitKind::future, .owner_id = 4102, .pool = "cpu", .task = "decode"},
       R"(waits for task "decode" of pool cpu, run by holder (4102))"},
      {{.kind = WaitKind::condition, .pool = "cpu"}, "waits for room in pool cpu"},
      {{.kind = WaitKind::child, .owner_pids = {812}}, "waits for a child to end, namely indexer (pid 812)"},
      {{.kind = WaitKind::io,
        .descriptor = 1,
        .resource = model::recorded_resource("pipe:[7]"),
        .owner_pids = {812},
        .writing = true},
       "fd 1: pipe:[7], with indexer (pid 812) at the other end"},
      {{.kind = WaitKind::disk, .kernel_function = "rpc_wait"}, "in the kernel's rpc_wait"}};
  for (const auto& each : cases) {
    model::Dump dump =
        dump_of_threads({sleeping_thread(4101, "waiter", "f()"), {.id = 4102, .name = "holder"}});
    dump.snapshot.threads[0].wait = each.first;
    dump.snapshot.others = {{.pid = 812, .process = "indexer", .threads = {{.id = 813, .name = "flusher"}}}};
    const std::string line = std::string("\n  waiter (4101)  ") + each.second + '\n';
    CHECK_HAS(folded_text(dump), line);

    const std::string json = render::json(dump);
    const auto read = std::get<model::Dump>(render::parse_json(json));
    CHECK_HAS(folded_text(read), line);
    CHECK(render::json(read) == json);
    const auto is_waiter = [](const model::Thread& thread) { return thread.id == 4101; };
    CHECK_HAS(folded_text(render::only_threads(dump, is_waiter)), line);
  }
}

TEST_CASE("a thread's line has its time in a wait, and a notable share of a CPU") {
  model::Dump dump = dump_of_threads({sleeping_thread(1, "a", "f()"),
                                      sleeping_thread(2, "b", "f()"),
                                      {.id = 3, .name = "c", .cpu_share = 0.97}});
  dump.snapshot.threads[0].wait_seconds = 41;
  dump.snapshot.threads[0].cpu_share = 0.01;
  dump.snapshot.threads[1].quiet_seconds = 30;
  CHECK_HAS(folded_text(dump), "  a (1)  has waited 41 s\n  b (2)  has waited at least 30 s\n");
  CHECK_HAS(folded_text(dump), "  c (3)  97% of a CPU\n");
}

TEST_CASE("sentences are wrapped only where there is a width") {
  model::Dump dump = dump_of_threads({});
  dump.findings = {
      {.kind = model::Kind::stall, .summary = "één two three four /a/path/longer/than/a/line six"}};
  CHECK_HAS(render::dump(dump, render::Format::text, {.width = 22}),
            "  stall: één two three\n    four\n    /a/path/longer/than/a/line\n    six\n");
  CHECK_HAS(folded_text(dump), dump.findings[0].summary);
}

TEST_CASE("an incident's text folds many tasks, quiet pools and equal seconds") {
  model::Incident incident = sample_incident();
  for (int id = 20; id < 40; ++id)
    incident.exhaustion->pool.workers.push_back({id, model::RunningTask{"young", 1}});
  for (const char* name : {"a", "b", "c", "d"}) incident.dump.snapshot.pools.push_back({.name = name});
  std::vector<model::PoolSample>& seconds = incident.history[0].samples;
  seconds.resize(60, seconds.front());
  const std::string text = render::incident(incident, render::Format::text);
  CHECK_HAS(text, "    thread 25  task \"young\" for 1.0 s\n    and 14 younger tasks\n");
  CHECK_HAS(text, "  4 pools have no work: a, b, c, d\n");
  const std::string row = "  15:59:59          2          1         30          4\n";
  CHECK_HAS(text, "rejected\n" + row + row + '\n');

  const std::string whole = render::incident(incident, render::Format::text, {.all = true});
  const std::string three_rows = row + row + row;
  for (const std::string& part : {std::string("thread 39  task"), std::string("  d  running"), three_rows})
    CHECK_HAS(whole, part);
}

}  // namespace threadvitals::test
