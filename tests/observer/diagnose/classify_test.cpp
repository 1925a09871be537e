// What the classifier makes of a thread, and what is then said of it.
#include <doctest/doctest.h>

#include "observer/classify/role.hpp"
#include "observer/diagnose/made_up.hpp"
#include "observer/wording/examine.hpp"
#include "observer/wording/threads.hpp"
#include "observer/wording/waits.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {
namespace {

using classify::Role;
using model::Resource;
using model::WaitKind;

const Resource listener{.kind = Resource::Kind::tcp, .name = "0.0.0.0:80", .listening = true};
const Resource client{
    .kind = Resource::Kind::tcp, .name = "10.0.0.1:80", .peer = "10.0.0.2:5000", .accepted = true};
const Resource server{
    .kind = Resource::Kind::tcp, .name = "10.0.0.1:5001", .peer = "10.0.0.3:9000", .outbound = true};
const Resource wakeup{.kind = Resource::Kind::other, .name = "anon_inode:[eventfd]"};

model::Wait io_wait(const char* call, const Resource& resource) {
  return {.kind = WaitKind::io, .system_call = call, .resource = resource};
}

model::Wait wait_for_any(Resource::Kind kind, const std::vector<Resource>& members) {
  return io_wait("poll", {.kind = kind, .count = members.size(), .members = members});
}

/// `functions` are innermost first, above a frame of libc. One that begins with "lib:" is a system library's.
model::Thread thread_under(model::Thread thread, const std::vector<std::string>& functions,
                           double seconds = 20) {
  thread.frames.resize(1);
  for (const std::string& name : functions) {
    const bool is_library = name.starts_with("lib:");
    const std::uint64_t address = std::hash<std::string>()(name);
    thread.frames.push_back({.address = address,
                             .module = is_library ? 2 : 0,
                             .function = name.substr(is_library ? 4 : 0),
                             .function_address = address});
  }
  thread.wait_seconds = seconds;
  return thread;
}

model::Dump dump_of(std::vector<model::Thread> threads) {
  model::Snapshot snapshot = snapshot_of(std::move(threads));
  snapshot.modules.push_back({.name = "libnet.so.4", .path = "/usr/lib/libnet.so.4"});
  return wording::examine(std::move(snapshot));
}

}  // namespace

TEST_CASE("a thread is idle, or is not, only on evidence, whatever its stack") {
  constexpr auto poll_list = Resource::Kind::poll_list, epoll_set = Resource::Kind::epoll_set;
  model::Wait sending = io_wait("sendto", client);
  sending.writing = true;
  const std::vector<std::tuple<const char*, model::Wait, Role>> cases{
      {"accept", io_wait("accept4", {}), Role::idle},
      {"a poll of a listener", io_wait("poll", listener), Role::idle},
      {"an event loop with a listener", wait_for_any(epoll_set, {wakeup, server, listener}), Role::idle},
      {"an event loop with a client", wait_for_any(epoll_set, {wakeup, client}), Role::idle},
      {"pause", {.kind = WaitKind::sleep, .system_call = "pause"}, Role::idle},
      {"a supervisor", {.kind = WaitKind::child, .resource = {.kind = Resource::Kind::children}}, Role::idle},
      {"a condition", {.kind = WaitKind::condition, .system_call = "futex"}, Role::unknown},
      {"a sleep", {.kind = WaitKind::sleep, .system_call = "nanosleep", .timed = true}, Role::unknown},
      {"a client's next bytes", io_wait("recvfrom", client), Role::unknown},
      {"a pipe", io_wait("read", {.kind = Resource::Kind::pipe}), Role::unknown},
      {"an epoll set with no client", wait_for_any(epoll_set, {wakeup}), Role::unknown},
      {"a file", io_wait("pread64", {.kind = Resource::Kind::file}), Role::working},
      {"a page fault", {}, Role::working},
      {"an answer", io_wait("recvfrom", server), Role::working},
      {"a client library's poll", wait_for_any(poll_list, {server, wakeup}), Role::working},
      {"a remote reader", sending, Role::working},
      {"a mutex", {.kind = WaitKind::mutex, .system_call = "futex"}, Role::blocked}};
  const std::vector<std::vector<std::string>> stacks{
      {"queue_pop"}, {"lockfree_pop"}, {"LockAcquire", "b", "c", "d", "e", "f", "g", "h"}};
  for (const auto& [name, wait, role] : cases) {
    const std::string what = name;
    INFO(what);
    for (const auto& stack : stacks) {
      const model::Dump dump = dump_of({thread_under(waiting_thread(1, wait, ""), stack, 2)});
      const model::Thread& thread = dump.snapshot.threads[0];
      CHECK(classify::role_of(dump.snapshot, thread) == role);
      CHECK(thread.idle == (role == Role::unknown ? std::optional<bool>() : role == Role::idle));
    }
  }
}

TEST_CASE("a wait for a lock is excused only if its holder waits for work where the lock is asked for") {
  struct Case {
    std::string name;
    model::Wait holder_wait;
    std::vector<std::string> holder, waiter;
    bool is_stall;
    std::optional<bool> idle;
  };
  const model::Wait accepting = io_wait("accept4", listener);
  const model::Wait parked{.kind = WaitKind::condition, .system_call = "futex"};
  const std::vector<Case> cases{
      {"an accept mutex", accepting, {"next_client", "run"}, {"next_client", "run"}, false, true},
      {"through wrappers",
       accepting,
       {"do_accept", "next_client"},
       {"net_lock_fast", "next_client"},
       false,
       true},
      {"a shared receiver", parked, {"lib:channel_recv", "next_job", "run"}, {"next_job", "run"}, false, {}},
      {"a shared dispatcher",
       parked,
       {"acquire", "refill", "dispatch", "run"},
       {"give_back", "dispatch", "run"},
       true,
       false},
      {"a wait further down", parked, {"acquire", "refill", "run"}, {"refill", "run"}, true, false},
      {"a lock that was left held", accepting, {"run"}, {"list_devices", "run"}, true, false},
      {"a name that only looks like a lock's", accepting, {"run"}, {"read_block", "run"}, true, false},
      {"a holder that only pauses",
       {.kind = WaitKind::sleep, .system_call = "pause"},
       {"run"},
       {"run"},
       true,
       false},
      {"a wait for an answer", io_wait("recvfrom", server), {"query"}, {"query"}, true, false}};
  for (const Case& one : cases) {
    INFO(one.name);
    const model::Dump dump = dump_of({thread_under(waiting_thread(1, one.holder_wait, ""), one.holder),
                                      thread_under(blocked_thread(2, 1), one.waiter)});
    CHECK(dump.findings.size() == (one.is_stall ? 1 : 0));
    for (const model::Thread& thread : dump.snapshot.threads) CHECK(thread.idle == one.idle);
  }
}

TEST_CASE("a place names the program's function as well as the library's") {
  const model::Dump dump =
      dump_of({thread_under(waiting_thread(1, io_wait("poll", server), ""),
                            {"lib:net_poll", "lib:net_perform", "fetch_prices", "main"})});
  CHECK(wording::place_text(dump.snapshot, dump.snapshot.threads[0]) ==
        "in poll under fetch_prices (via net_poll)");
}

TEST_CASE("of the threads of which nothing is known, those that stopped last come first") {
  const model::Dump dump = dump_of(
      {thread_under(parked_thread(1), {"next_job"}, 900), thread_under(parked_thread(2), {"next_job"}, 900),
       thread_under(parked_thread(3), {"tick"}, 0.1), thread_under(parked_thread(4), {"await_ack"}, 17)});
  REQUIRE(dump.highlights.size() == 3);
  CHECK(dump.highlights[0].summary == "t4 (4) has been in a condition wait under await_ack for 17 s.");
  CHECK(dump.highlights[1].thread_ids == std::vector{1, 2});
}

TEST_CASE("what is said of a crowd is true of each of its threads") {
  SUBCASE("callers") {
    const model::Dump dump = dump_of({thread_under(parked_thread(1), {"take", "a", "b", "c", "login"}),
                                      thread_under(parked_thread(2), {"take", "a", "b", "c", "search"})});
    CHECK(dump.highlights.at(0).summary.ends_with("called from a < b < c."));
  }
  SUBCASE("places") {
    const model::Dump dump = dump_of({thread_under(blocked_thread(1, 3), {"add"}, 2),
                                      thread_under(blocked_thread(2, 3), {"remove"}, 2), spinning_thread(3)});
    CHECK_HAS(dump.highlights.at(0).summary, "for g_lock under add or under remove, held by t3 (3)");
  }
  SUBCASE("tasks, and who runs them") {
    const auto awaiting = [](int id) {
      return waiting_thread(
          id,
          {.kind = WaitKind::future, .owner_id = id + 2, .pool = "io", .task = "cart " + std::to_string(id)},
          "pay");
    };
    const model::Dump dump = dump_of({awaiting(1), awaiting(2), spinning_thread(3), spinning_thread(4)});
    CHECK_HAS(dump.highlights.at(0).summary,
              "2 threads (t) wait for several things, such as task \"cart 1\" of pool io under pay; of "
              "these, t1 (1) waits for");
  }
}

TEST_CASE("each kind of wait has its words") {
  using Awaited = std::pair<model::Wait, std::string>;
  for (const auto& [wait, text] : std::vector<Awaited>{
           {{.kind = WaitKind::lock, .lock_name = "the GIL"}, "the GIL"},
           {{.kind = WaitKind::file_lock, .resource = model::recorded_resource("/run/a.lock")},
            "a lock on /run/a.lock"},
           {{.kind = WaitKind::future, .pool = "cpu", .task = "decode"},
            "task \"decode\", queued in pool cpu"},
           {{.kind = WaitKind::future, .owner_id = 2, .pool = "cpu", .task = "decode"},
            "task \"decode\" of pool cpu"},
           {{.kind = WaitKind::condition, .pool = "cpu"}, "room in pool cpu"},
           {{.kind = WaitKind::child}, "a child to end"}}) {
    CHECK(wording::awaited_text(model::Thread{.wait = wait}) == text);
  }
}

}  // namespace threadvitals::test
