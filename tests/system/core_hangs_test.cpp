// A core file of a hung program says what its live dump does, and one of a healthy program raises nothing.
// A program that is built with a sanitizer leaves no core file of a usable size.
#include <doctest/doctest.h>

#include <array>
#include <fstream>
#include <list>
#include <set>
#include <utility>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "support/sanitized.hpp"
#include "system/cores.hpp"

namespace threadvitals::test {
namespace {

/// Those that need no time to be told, without their summaries, which have the threads' names.
std::set<std::string> lasting_findings(const model::Dump& dump) {
  std::set<std::string> all;
  for (const model::Finding& finding : dump.findings) {
    if (!model::will_not_clear(finding) && finding.kind != model::Kind::abandoned_lock) continue;
    std::string text(model::name_of(finding.kind));
    for (const int id : finding.thread_ids) text += ' ' + std::to_string(id);
    text += ", behind it";
    for (const int id : finding.waiting_thread_ids) text += ' ' + std::to_string(id);
    all.insert(text);
  }
  return all;
}

std::string wait_and_frames(const model::Thread& thread) {
  std::string text = model::spelled(thread.state, model::thread_state_names);
  if (const auto& wait = thread.wait) {
    text += ' ' + model::spelled(wait->kind, model::wait_kind_names) + ' ' + wait->system_call + ' ' +
            model::hex_text(wait->lock_address) + " held by " + std::to_string(wait->owner_id) + '/' +
            std::to_string(wait->owner_namespace_id);
  }
  for (const model::Frame& frame : thread.frames) {
    text += '\n' + model::hex_text(frame.address) + ' ' + frame.function + ' ' + frame.file + ':' +
            std::to_string(frame.line);
  }
  return text + (thread.stack_complete ? "" : "\nincomplete");
}

bool has_lasting_stack(const model::Thread& thread) {
  return thread.name != "ticker" && thread.name != "timer" &&
         thread.kernel_state != model::KernelState::zombie;
}

/// Once it has a finding, and every thread that will ever block has.
model::Dump settled_dump(const Dumpable& program) {
  model::Dump dump;
  std::string before, now;
  REQUIRE(eventually([&] {
    dump = parsed_dump({program.id()});
    before = std::exchange(now, "");
    for (const model::Thread& thread : dump.snapshot.threads) {
      if (!has_lasting_stack(thread)) continue;
      if (!thread.wait) return false;
      now += wait_and_frames(thread);
    }
    return now == before && !lasting_findings(dump).empty();
  }));
  return dump;
}

void check_same(const model::Dump& live, const std::string& core, const Words& flags = {}) {
  INFO(core);
  const model::Dump recorded = parsed_dump(Words{"--core", core} + flags);
  CHECK(lasting_findings(recorded) == lasting_findings(live));
  CHECK_MESSAGE(recorded.snapshot.unchecked.empty(), recorded.snapshot.unchecked);
  CHECK(recorded.snapshot.pid == live.snapshot.pid);
  CHECK(recorded.snapshot.process == live.snapshot.process);
  for (const model::Thread& thread : live.snapshot.threads) {
    if (!has_lasting_stack(thread)) continue;
    const model::Thread* same = model::thread_with_id(recorded.snapshot, thread.id);
    REQUIRE(same != nullptr);
    CHECK(wait_and_frames(*same) == wait_and_frames(thread));
  }
}

/// gdb wakes each thread as it leaves.
bool is_back_in_its_waits(const model::Dump& live) {
  return std::ranges::all_of(live.snapshot.threads, [](const model::Thread& thread) {
    return !has_lasting_stack(thread) ||
           has(whole_file("/proc/" + std::to_string(thread.id) + "/status"), "State:\tS");
  });
}

const std::vector<Words> deadlocks{{"hangs", "mutex", "alone"},
                                   {"hangs", "inheriting", "alone"},
                                   {"hangs", "inheriting-three", "alone"},
                                   {"hangs", "stdio", "alone"},
                                   {"hangs", "stdio-file", "alone"},
                                   {"hangs", "static"},
                                   {"hangs", "static-crossed", "alone"},
                                   {"hangs", "once", "alone"},
                                   {"hangs", "once-crossed", "alone"},
                                   {"hangs", "loader", "alone"},
                                   {"hangs", "malloc", "alone"},
                                   {"hangs_stripped", "mutex", "alone"},
                                   {"hangs", "cross", "alone"},
                                   {"hangs", "holding", "alone"},
                                   {"hangs", "block", "alone"},
                                   {"ailing", "starvation"},
                                   {"ailing", "mutex_cycle"},
                                   {"ailing", "rwlock_cycle"},
                                   {"ailing", "join_cycle"},
                                   {"ailing", "self_lock"},
                                   {"ailing", "abandoned_lock"},
                                   {"waits_named"},
                                   {"waits_nameless"}};

TEST_CASE("a core of each deadlock gives the live dump's waits, frames and findings" *
          doctest::skip(sanitized)) {
  const bool from_kernel = kernel_writes_cores();
  // All at once, since some cycles must be seen to last before a live dump believes them.
  std::list<Dumpable> programs;
  for (Words words : deadlocks) {
    words.front() = built(words.front());
    programs.emplace_back(words);
  }
  auto words = deadlocks.begin();
  for (Dumpable& program : programs) {
    const std::string name = words->front() + ' ' + words->at(std::min<std::size_t>(1, words->size() - 1));
    ++words;
    INFO(name);
    const model::Dump live = settled_dump(program);
    const std::string core = program.gcore();
    check_same(live, core);
    CHECK(agent_dump({"--core", core, "--check"}).status == 3);
    if (!from_kernel) continue;
    REQUIRE(eventually([&] { return is_back_in_its_waits(live); }));
    check_same(live, program.abort());
  }
}

TEST_CASE("a deadlock whose thread keeps taking signals is found in a core" * doctest::skip(sanitized)) {
  const Dumpable program({built("hangs"), "signalled", "alone"});
  const model::Dump live = settled_dump(program);
  std::string core;
  // The instant may be one in which the handler runs, and such a core proves nothing.
  REQUIRE(eventually([&] {
    core = program.gcore();
    const model::Dump dump = parsed_dump({"--core", core});
    return model::thread_with_id(dump.snapshot, program.pid)->wait.has_value();
  }));
  check_same(live, core);
}

TEST_CASE("a core cannot tell a gate from a deadlock while another thread might open it" *
          doctest::skip(sanitized)) {
  const Dumpable program({built("hangs"), "gate", "alone"});
  Outcome outcome;
  REQUIRE(eventually([&] {
    outcome = agent_dump({"--core", program.gcore(), "--check"});
    return has(outcome.out, "for g_gate");
  }));
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.err, "g_gate, which it holds itself, but a core file cannot show");
}

TEST_CASE("a core gives the live dump's lines") {
  const Crashing program("lock");
  program.await_lock_wait();
  const model::Dump live = parsed_dump({program.id(), "--lines"});
  const std::string core = program.gcore();
  check_same(live, core, {"--lines"});
  CHECK_HAS(agent_dump({"--core", core, "--lines"}).out, "crashing.c:");
}

TEST_CASE("a lock that the main thread left behind is abandoned in a core that lacks that thread" *
          doctest::skip(sanitized)) {
  if (!kernel_writes_cores()) return;
  Dumpable program({built("ailing"), "abandoned_by_main"});
  program.child.read_line();
  program.child.write_line("");
  const model::Dump live = settled_dump(program);
  CHECK(lasting_findings(parsed_dump({"--core", program.abort()})) == lasting_findings(live));
}

TEST_CASE("a lock from before a fork is not called abandoned") {
  const Crashing program("fork");
  program.await_lock_wait();
  // Once ids wrap around, the parent's cannot be told from that of a thread which came later.
  if (program.pid < program.child.pid()) {
    MESSAGE("skipped: process ids wrapped around");
    return;
  }
  CHECK(parsed_dump({"--core", program.gcore()}).findings.empty());
}

TEST_CASE("no core of a correct program with contended locks has a finding" * doctest::skip(sanitized)) {
  int waiters = 0;
  const auto check_core = [&](const std::string& core) {
    const model::Dump dump = parsed_dump({"--core", core});
    CHECK_MESSAGE(dump.findings.empty(), agent_dump({"--core", core}).out);
    waiters += static_cast<int>(
        std::ranges::count(dump.snapshot.threads, model::ThreadState::blocked, &model::Thread::state));
  };
  const auto await_contention = [](Dumpable& program) {
    program.child.read_line();
    REQUIRE(eventually([&] { return has(agent_dump({program.id()}).out, "BLOCKED"); }));
  };
  for (int i = kernel_writes_cores() ? 30 : 0; i > 0; --i) {
    Dumpable program({built("ailing"), "contended"});
    await_contention(program);
    check_core(program.abort());
  }
  Dumpable program({built("ailing"), "contended"});
  await_contention(program);
  for (int i = 0; i < 5; ++i) check_core(program.gcore());
  CHECK(waiters > 0);
}

/// Writes `bytes` over the core's only copy of `around`, `offset` bytes into it.
void patch(const std::string& core, const std::string& around, std::size_t offset, const std::string& bytes) {
  std::string contents = whole_file(core);
  const std::size_t at = contents.find(around);
  REQUIRE(at != std::string::npos);
  REQUIRE(at == contents.rfind(around));
  std::ofstream(core, std::ios::binary) << contents.replace(at + offset, bytes.size(), bytes);
}

template <class Word, class... Rest>
std::string packed(Rest... rest) {
  const std::array<Word, sizeof...(rest)> words{static_cast<Word>(rest)...};
  return {reinterpret_cast<const char*>(words.data()), sizeof words};
}

TEST_CASE("a cycle is no deadlock if one waiter has been woken, or would be" * doctest::skip(sanitized)) {
  const Dumpable program({built("ailing"), "rwlock_cycle"});
  const model::Dump live = settled_dump(program);
  const std::string core = program.gcore();
  const auto waiter = std::ranges::find(live.snapshot.threads, "left", &model::Thread::name);
  REQUIRE(waiter != live.snapshot.threads.end());

  // Its registers, from rax to rdi: the call was interrupted, while it waited for the lock's word to leave 2.
  const std::string arguments = packed<std::uint64_t>(2, 128, waiter->wait->lock_address, 202);
  const std::string contents = whole_file(core);
  const std::string registers = contents.substr(contents.rfind(arguments) - 16, 16) + arguments;
  REQUIRE(registers.starts_with(packed<std::uint64_t>(-512)));
  SUBCASE("its call has returned") { patch(core, registers, 0, packed<std::uint64_t>(0)); }
  SUBCASE("the lock has changed hands") {
    patch(core, packed<std::uint32_t>(2, 1, waiter->wait->owner_id, 1), 0, packed<std::uint32_t>(1));
  }
  CHECK(parsed_dump({"--core", core}).findings.empty());
}

TEST_CASE("a wait for a lock is in a core's summary, and is no stall" * doctest::skip(sanitized)) {
  const Dumpable program({built("hangs"), "convoy", "alone"});
  REQUIRE(eventually([&] { return has(agent_dump({program.id()}).out, "12 threads BLOCKED"); }));
  const model::Dump dump = parsed_dump({"--core", program.gcore()});
  CHECK(dump.findings.empty());
  CHECK_FALSE(dump.snapshot.crash);
  CHECK_HAS(dump.highlights.at(0).summary, "12 threads (hangs) wait for g_db");
  CHECK_HAS(dump.highlights.at(0).summary, "refresh_cache");
}

void check_pools(const std::string& core) {
  const model::Dump dump = parsed_dump({"--core", core, "--pool", "orders"});
  REQUIRE(dump.snapshot.pools.size() == 1);
  const model::Pool& pool = dump.snapshot.pools.front();
  CHECK(pool.queued == 1);
  CHECK(pool.rejected.exhausted == 1);
  std::set<std::string> tasks;
  for (const model::Thread& thread : dump.snapshot.threads) {
    CHECK(thread.name == "orders");
    CHECK(thread.task_seconds < 120);
    tasks.insert(thread.task.value_or(""));
  }
  CHECK(tasks == std::set<std::string>{"first", "second"});
  // The whole ledger would take about 40 MB.
  CHECK(std::filesystem::file_size(core) < 16'000'000);
}

TEST_CASE("a core has the pools and each worker's task, and only the ledger's used part" *
          doctest::skip(sanitized)) {
  Dumpable program({built("ledger_target")});
  program.child.read_line();
  check_pools(program.gcore());
  if (kernel_writes_cores()) check_pools(program.abort());
}

TEST_CASE("a core that leaves the ledger out passes no check" * doctest::skip(sanitized)) {
  Dumpable program({built("ledger_target")});
  program.child.read_line();
  std::ofstream("/proc/" + program.id() + "/coredump_filter") << "0x31";
  const Outcome outcome = agent_dump({"--core", program.gcore(), "--check"});
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.out, "coredump_filter");
}

TEST_CASE("cores of a process in a PID namespace have its lock owners and its workers" *
          doctest::skip(sanitized)) {
  const Words unshare{"unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "sh",
                      "-c",      R"("$@"; :)",      "sh"};
  const Outcome trial = run(unshare + Words{"true"});
  if (!available(trial.status == 0, "namespaces cannot be made here: " + trial.err)) return;
  const auto enter = [](Dumpable& program) {
    program.child.read_line();
    for (int level = 0; level < 2; ++level)
      program.pid = std::stoi(whole_file("/proc/" + program.id() + "/task/" + program.id() + "/children"));
  };
  Dumpable pools(unshare + Words{built("ledger_target")});
  enter(pools);
  check_pools(pools.gcore());

  Dumpable locks(unshare + Words{built("ailing"), "mutex_cycle"});
  enter(locks);
  const model::Dump outer = settled_dump(locks);
  check_same(outer, locks.gcore());
  if (!kernel_writes_cores()) return;
  const model::Dump live = settled_dump(locks);
  const model::Dump inner = parsed_dump({"--core", locks.abort()});
  REQUIRE(inner.findings.size() == 1);
  std::set<int> inner_ids;
  for (const int id : live.findings.at(0).thread_ids)
    inner_ids.insert(model::thread_with_id(live.snapshot, id)->namespace_id);
  CHECK(std::set(inner.findings[0].thread_ids.begin(), inner.findings[0].thread_ids.end()) == inner_ids);
}

}  // namespace
}  // namespace threadvitals::test
