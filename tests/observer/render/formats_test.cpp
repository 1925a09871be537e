#include <doctest/doctest.h>

#include <algorithm>

#include "observer/render/format.hpp"
#include "observer/render/printable.hpp"
#include "observer/render/samples.hpp"
#include "support/contains.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {

using render::Format;

TEST_CASE("text has findings, then pools, then threads with one stack for those alike") {
  CHECK(render::dump(sample_dump(), Format::text, {.all = true}) ==
        R"(shop (pid 4100) on web-7 at 2026-12-25T16:00:00.123Z: 2 threads

Findings
  deadlock: Two threads

Pools
  io  running
    threads 2 (active 2, core 2, max 2, largest 2), queued 1 of 1, the oldest for 0.0 ms
    tasks 120 (completed 117, failed 0, dropped 0), rejected 5, worker deaths 0

2 threads BLOCKED (mutex) in futex
  io-1 (4101)  pool io, task "pay 1" for 12 s  waits for g_accounts+64, held by io-2 (4102)
  io-2 (4102)  pool io, task "pay 2" for 12 s  waits for g_accounts+128, held by io-1 (4101)
    #0   pthread_mutex_lock  (libc.so.6+0x1000)
    #1   bank::transfer(int, int) at /src/bank.cpp:42  (shop+0x1234)
    #2   start_thread  (libc.so.6+0x2000)
)");
}

TEST_CASE("an incident's text has the rejection, the history, and what is missing") {
  const std::string text = render::incident(sample_incident(), Format::text);
  for (const char* part :
       {"As of the rejection, at 2026-12-25T16:00:00.120Z", "thread 8  task \"pay 1\"",
        "The stacks were taken 3.0 ms later.", "2 of 3 threads did not move in the next 100 ms",
        "Waiting behind it: reader (4103)", "fd 5: tcp 127.0.0.1:3306", "#1   shop+0x2000\n",
        "the stack is incomplete: no unwind rules", "/usr/bin/shop  build id 9f2c", "A note.", "A hint.",
        "15:59:59          2          1         30          4"}) {
    CHECK_HAS(text, part);
  }
  CHECK_FALSE(has(text, "\x1b"));
  CHECK_HAS(render::incident(sample_incident(), Format::text, {.colour = true}), "\x1b[1;31mdeadlock\x1b[0m");
}

TEST_CASE("the few threads that differ come before the many that do not") {
  model::Dump dump;
  dump.snapshot.threads = sample_incident().dump.snapshot.threads;
  const std::string text = render::dump(dump, Format::text);
  CHECK(text.find("1 thread TIMED_WAITING") < text.find("2 threads BLOCKED"));
}

TEST_CASE("a Monitor's own threads take one line of text, unless they are in the host's code") {
  model::Dump dump = sample_dump();
  dump.findings.clear();
  for (model::Thread& thread : dump.snapshot.threads) {
    thread.name = "tv-log";
    thread.state = model::ThreadState::waiting;
  }
  dump.snapshot.threads[0].frames.resize(1);
  const std::string text = render::dump(dump, Format::text);
  CHECK(
      text.ends_with("1 thread of threadvitals\n  tv-log (4101)\n\nThis text is folded. `dump --all`, `show "
                     "--all` and `?all=true` give everything.\n"));
  CHECK_HAS(text, "1 thread WAITING (mutex) in futex\n  tv-log (4102)");
}

TEST_CASE("jstack is, byte for byte, what analyzers are known to read") {
  std::string expected = whole_file(render_fixtures + "jstack.txt");
  expected.replace(expected.find("0.1.0"), 5, THREADVITALS_VERSION);
  CHECK(render::dump(sample_dump(), Format::jstack) == expected);
}

TEST_CASE("jstack has a monitor for each new kind of lock, and a whole cycle through other processes") {
  model::Dump dump = sample_dump();
  dump.snapshot.others = {{.pid = 812, .process = "indexer", .threads = {{.id = 813, .name = "flusher"}}}};
  model::Wait& wait = *dump.snapshot.threads[0].wait;
  std::string type, holder = "indexer (pid 812)";
  SUBCASE("a shared mutex") {
    wait.owner_id = 813;
    wait.owner_pids = {812};
    type = "std::mutex";
    holder = "flusher (pid 812)";
  }
  SUBCASE("a file lock") {
    wait = {.kind = model::WaitKind::file_lock,
            .resource = model::recorded_resource("a.lock"),
            .owner_pids = {812}};
    type = "file_lock";
  }
  SUBCASE("a future") {
    wait = {.kind = model::WaitKind::future, .owner_id = 4102, .pool = "io", .task = "pay 2"};
    type = "std::future";
    holder = "io-2";
  }
  SUBCASE("a child") {
    wait = {.kind = model::WaitKind::child, .owner_pids = {812}};
    type = "child";
  }
  const std::string text = render::dump(dump, Format::jstack);
  CHECK_HAS(text, ", a " + type + "),\n  which is held by \"" + holder + "\"\n\n\"io-2\":");
  CHECK(has(text, "> (a " + type + ")\n\tat bank::transfer") == (type != "child"));
  CHECK_FALSE(has(text, "<0x0000000000000000>"));
  CHECK(text.ends_with("\nFound 1 deadlock.\n"));
}

TEST_CASE("jstack gives a waiting thread only a state that a JVM's thread could have") {
  using model::ThreadState;
  using model::WaitKind;
  const auto entry = [](ThreadState state, const std::optional<model::Wait>& wait) {
    model::Dump dump = sample_dump();
    dump.findings.clear();
    dump.snapshot.threads.resize(1);
    dump.snapshot.threads[0].state = state;
    dump.snapshot.threads[0].wait = wait;
    return render::dump(dump, Format::jstack);
  };
  const std::string frame = "\n\tat pthread_mutex_lock(libc.so.6)\n\t";
  const std::string parked = " (parking)" + frame + "- parking to wait for  <0x000000000000";
  const model::Wait condition{.kind = WaitKind::condition, .lock_address = 0xa0b0};
  CHECK_HAS(entry(ThreadState::waiting, condition),
            ": WAITING" + parked + "a0b0> (a std::condition_variable)");
  CHECK_HAS(entry(ThreadState::timed_waiting, condition), ": TIMED_WAITING" + parked + "a0b0> (a ");
  CHECK_HAS(entry(ThreadState::waiting, std::nullopt), ": WAITING" + parked + "1005> (a unknown)");
  CHECK_HAS(entry(ThreadState::waiting, model::Wait{.kind = WaitKind::sleep}),
            ": TIMED_WAITING (sleeping)" + frame + "at ");
  for (const WaitKind kind : {WaitKind::io, WaitKind::disk, WaitKind::child, WaitKind::other}) {
    CHECK_HAS(entry(ThreadState::waiting, model::Wait{.kind = kind}),
              " runnable  [0x0000000000000000]\n   java.lang.Thread.State: RUNNABLE" + frame + "at ");
  }
}

TEST_CASE("samples add up") {
  const std::vector dumps{sample_dump(), sample_incident().dump};
  CHECK(render::samples(dumps, Format::folded) ==
        "io;start_thread;bank::transfer;pthread_mutex_lock 4\nreader;[incomplete];0x1000;shop+0x2000;inner "
        "1\n");
  CHECK_HAS(render::samples(dumps, Format::text), "4 samples (80.0%) BLOCKED (mutex)");
  const std::string lines = render::samples(dumps, Format::json);
  CHECK(std::count(lines.begin(), lines.end(), '\n') == 2);
}

TEST_CASE("a profile counts idle samples without their stacks") {
  std::vector dumps{sample_dump(), sample_incident().dump};
  dumps[1].snapshot.threads[2].idle = true;
  CHECK_HAS(render::samples(dumps, Format::text), "1 sample (20.0%) of idle threads");
  CHECK_HAS(render::samples(dumps, Format::text, {.all = true}), "1 sample (20.0%) TIMED_WAITING");
}

TEST_CASE("one pool's dump keeps the threads that its workers wait for") {
  model::Dump dump = sample_incident().dump;
  dump.snapshot.threads[1].pool.clear();
  const model::Dump narrowed = render::only_pool(dump, "io");
  REQUIRE(narrowed.snapshot.threads.size() == 2);
  CHECK(narrowed.snapshot.threads[1].id == 4102);
  CHECK_THROWS_WITH(render::only_pool(dump, "oi"), "shop has no pool 'oi': it has io");
}

TEST_CASE("names stay text in every format") {
  const auto lines_of = [](const std::string& text) { return std::count(text.begin(), text.end(), '\n'); };
  for (const Format format : {Format::text, Format::jstack, Format::json, Format::folded}) {
    const auto plain_lines = lines_of(render::incident(hostile_incident("plain"), format));
    for (const std::string& name : hostile_names) {
      const std::string text = render::incident(hostile_incident(name), format);
      INFO(text);
      CHECK(render::valid_utf8(text) == text);
      CHECK(text.find_first_of("\x1b\x07\r") == std::string::npos);
      CHECK_FALSE(has(text, "\xc2\x9b"));
      CHECK(lines_of(text) == plain_lines);
    }
  }
  CHECK(render::printable("a\n\x1b[2J订\xe5\x8d") == "a\\n\\x1b[2J订\xef\xbf\xbd");
}

}  // namespace threadvitals::test
