#include <csignal>

#include "observer/model/spelling.hpp"
#include "observer/source/live/live_process.hpp"
#include "observer/staged.hpp"
#include "observer/waits/waits.hpp"

namespace threadvitals::test {
namespace {

using model::ThreadState;
using model::WaitKind;

model::Wait wait_of(const model::Snapshot& snapshot, const std::string& thread) {
  return thread_named(snapshot, thread).wait.value();
}

void check_owners(const model::Snapshot& snapshot) {
  struct Expected {
    std::string waiter, owner;
    WaitKind kind = WaitKind::mutex;
  };
  for (const Expected& expected : std::vector<Expected>{{"cross-1", "cross-2"},
                                                        {"cross-2", "cross-1"},
                                                        {"self", "self"},
                                                        {"recursive", "holder"},
                                                        {"robust", "holder"},
                                                        {"inheriting", "holder"},
                                                        {"timed", "holder"},
                                                        {"reader", "holder", WaitKind::rwlock},
                                                        {"writer", "holder", WaitKind::rwlock},
                                                        {"joiner", "holder", WaitKind::join}}) {
    INFO(stack_text(thread_named(snapshot, expected.waiter)));
    const model::Wait wait = wait_of(snapshot, expected.waiter);
    const model::Thread owner = thread_named(snapshot, expected.owner);
    CHECK(wait.kind == expected.kind);
    CHECK(wait.owner_id == owner.id);
    CHECK(wait.owner_namespace_id == owner.namespace_id);
    CHECK(wait.confirmed);
    CHECK(wait.timed == (expected.waiter == "timed"));
  }
  CHECK(wait_of(snapshot, "reader").lock_address == wait_of(snapshot, "writer").lock_address);
  CHECK(wait_of(snapshot, "behind-readers").kind == WaitKind::rwlock);
  CHECK(wait_of(snapshot, "condition").kind == WaitKind::condition);
  for (const char* ownerless : {"behind-readers", "condition", "semaphore"}) {
    CHECK(wait_of(snapshot, ownerless).owner_namespace_id == 0);
    CHECK_FALSE(wait_of(snapshot, ownerless).confirmed);
  }
}

void check_abandoned(const model::Snapshot& snapshot) {
  const model::Wait wait = wait_of(snapshot, "orphan");
  CHECK(wait.owner_id == 0);
  CHECK(wait.owner_namespace_id != 0);
  CHECK(wait.confirmed);
}

TEST_CASE("locks show their owners and their names") {
  const model::Snapshot snapshot = Staged({built("waits_named")}).dump();
  check_owners(snapshot);
  check_abandoned(snapshot);
  CHECK(wait_of(snapshot, "cross-2").lock_name == "g_accounts+8");
  CHECK(wait_of(snapshot, "writer").lock_name == "g_written");
  CHECK(thread_named(snapshot, "cross-1").state == ThreadState::blocked);
  CHECK(thread_named(snapshot, "joiner").state == ThreadState::waiting);
}

TEST_CASE("with no name at all, live owners are still found, and a dead one is not guessed at") {
  const model::Snapshot snapshot = Staged({built("waits_nameless")}).dump();
  check_owners(snapshot);
  CHECK(wait_of(snapshot, "cross-1").lock_name.starts_with("0x"));
  CHECK(wait_of(snapshot, "orphan").kind == WaitKind::mutex);
  CHECK_FALSE(wait_of(snapshot, "orphan").confirmed);
}

TEST_CASE("owners and workers are found across a PID namespace") {
  if (!can_make_namespaces()) return;
  const Staged launcher(in_namespaces({built("waits_named")}));
  const pid_t pid = child_of(launcher.pid());
  REQUIRE(eventually([&] { return is_settled(pid); }));
  snapshot::Snapshotter snapshotter({.pid = pid});

  const model::Snapshot snapshot = snapshotter.take(patient(), {{.name = "pool", .workers = {{2, {}}}}});
  CHECK(thread_with_id(snapshot, pid).namespace_id == 1);
  CHECK(thread_named(snapshot, "holder").pool == "pool");
  check_owners(snapshot);
  check_abandoned(snapshot);

  auto request = patient();
  request.only_threads = {thread_named(snapshot, "joiner").id};
  const auto narrow = snapshot::Snapshotter({.pid = pid}).take(request, {});
  CHECK(narrow.threads.size() == 1);
  CHECK(wait_of(narrow, "joiner").owner_id == thread_named(snapshot, "holder").id);
}

TEST_CASE("other waits show their call, and the file or socket") {
  const model::Snapshot snapshot = Staged({built("waits_named")}).dump();

  const model::Wait accepting = wait_of(snapshot, "accept");
  REQUIRE(model::resource_text(accepting.resource).starts_with("tcp 127.0.0.1:"));
  CHECK(model::resource_text(accepting.resource).ends_with(" (listening)"));
  const std::string server = model::resource_text(accepting.resource)
                                 .substr(4, model::resource_text(accepting.resource).find(" (") - 4);
  CHECK(model::resource_text(wait_of(snapshot, "recv").resource).ends_with(" -> " + server));
  CHECK(wait_of(snapshot, "recv").system_call == "recvfrom");
  CHECK(wait_of(snapshot, "recv").kind == WaitKind::io);
  CHECK(model::resource_text(wait_of(snapshot, "poll").resource).starts_with("pipe:["));
  CHECK(wait_of(snapshot, "sleep").kind == WaitKind::sleep);
  CHECK(thread_named(snapshot, "poll").state == ThreadState::timed_waiting);
  CHECK(thread_named(snapshot, "epoll").state == ThreadState::waiting);
}

TEST_CASE("a timed wait keeps its kind, its owner and its peer after the process was stopped and continued") {
  const Staged target({built("waits_named")});
  const int sleeper = thread_named(target.dump(), "sleep").id;
  ::kill(target.pid(), SIGSTOP);
  REQUIRE(eventually([&] { return proc::TaskFolder(target.pid()).stat(sleeper)->state == 'T'; }));
  ::kill(target.pid(), SIGCONT);
  REQUIRE(eventually([&] { return blocked_in(target.pid(), sleeper) == SYS_restart_syscall; }));

  REQUIRE(eventually([&] { return is_settled(target.pid()); }));
  const model::Snapshot snapshot = target.dump();
  CHECK(wait_of(snapshot, "sleep").kind == WaitKind::sleep);
  CHECK(wait_of(snapshot, "sleep").timed);
  CHECK(blocked_in(target.pid(), thread_named(snapshot, "timed").id) == SYS_restart_syscall);
  CHECK(wait_of(snapshot, "timed").owner_id == thread_named(snapshot, "holder").id);
  CHECK(wait_of(snapshot, "timed").timed);
  CHECK(wait_of(snapshot, "poll").system_call == (on_aarch64 ? "ppoll" : "poll"));
  CHECK(model::resource_text(wait_of(snapshot, "poll").resource).starts_with("pipe:["));
}

TEST_CASE("the quick scan lists exactly the threads that wait for an owner") {
  const Staged target({built("waits_named")});
  std::vector<int> expected;
  for (const model::Thread& thread : target.dump().threads) {
    if (thread.wait.value().owner_namespace_id != 0) expected.push_back(thread.id);
  }
  CHECK(expected.size() == 11);
  const auto source = live::opener(target.pid())();
  std::vector<int> found = source->list_threads().value();
  std::erase_if(found, [&](int id) {
    return waits::apparent_wait(*source, source->system_call(id).value()).owner_namespace_id == 0;
  });
  CHECK(found == expected);
}

TEST_CASE("contended locks are never confirmed as a cycle or as abandoned") {
  const Staged target({built("restless"), "contend"}, false);
  snapshot::Snapshotter snapshotter({.pid = target.pid()});
  auto request = patient();
  request.running_threads = false;
  int confirmed = 0, abandoned = 0, cycles = 0;
  for (int scan = 0; scan < 1000; ++scan) {
    std::map<int, int> owner_of;
    for (const model::Thread& thread : snapshotter.take(request, {}).threads) {
      if (thread.wait && thread.wait->confirmed) owner_of[thread.id] = thread.wait->owner_id;
    }
    for (auto [waiter, owner] : owner_of) {
      ++confirmed;
      abandoned += owner == 0 ? 1 : 0;
      for (int hop = 0; hop < 20 && owner != waiter && owner_of.contains(owner); ++hop)
        owner = owner_of[owner];
      cycles += owner == waiter ? 1 : 0;
    }
  }
  CHECK(confirmed > 0);
  CHECK(abandoned == 0);
  CHECK(cycles == 0);
}

}  // namespace
}  // namespace threadvitals::test
