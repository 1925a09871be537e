// What a host may do to its groups: fork, exit, signal, run out of memory, use a million keys.
#include <malloc.h>

#include <csignal>
#include <optional>
#include <thread>

#include "core/faults.hpp"
#include "core/group/groups.hpp"
#include "core/group/observed.hpp"
#include "support/forked.hpp"

// A sanitizer's own allocator is not safe to fork while other threads use it.
TEST_CASE("in a forked child an inherited group is shut down, and new ones work" *
          doctest::skip(threadvitals::test::sanitized)) {
  auto group =
      std::make_unique<NumberGroup>(tv::GroupOptions{.lanes = 2, .queue_capacity = 4}, [](tv::Batch<int>) {});
  std::uint64_t sent = 0;
  std::jthread traffic([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) sent = group->execute(std::to_string(sent % 3), 1);
  });
  const auto in_child = [&] {
    if (!tv::test::has(message_of<tv::Rejected>([&] { group->execute("a", 1); }), "shut down")) return 1;
    if (group->try_execute("a", 1) || group->flush() || group->resume("a") || group->completed_through() != 0)
      return 2;
    if (!group->await_termination(1h) || !group->shutdown_now().empty() || group->stats().threads != 0)
      return 3;
    group.reset();
    return 0;
  };
  for (int round = 0; round < 20; ++round) REQUIRE(tv::test::forked_amid_traffic(in_child).status == 0);
  traffic = {};
  CHECK(group->flush());
  CHECK(group->stats().completed == sent);
  CHECK(group->stats().rejected == 0);
}

TEST_CASE("a handler may fork, and return in the child" * doctest::skip(threadvitals::test::sanitized)) {
  pid_t child = 0;
  NumberGroup group({.lanes = 1}, [&](tv::Batch<int>) { child = ::fork(); });
  std::fflush(nullptr);
  group.execute("a", 1);
  CHECK(group.flush());
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(group.stats().completed == 1);
}

TEST_CASE("exit with lanes running neither hangs nor crashes" *
          doctest::skip(threadvitals::test::sanitized)) {
  SUBCASE("from main, with a static group and a busy one that is never destroyed") {
    const tv::test::Outcome outcome = tv::test::forked([]() -> int {
      static NumberGroup drains({.lanes = 2, .max_batch = 1}, [](tv::Batch<int> batch) {
        if (batch.messages[0] == 500) std::fputs("drained", stderr);
      });
      static NumberGroup* busy = new NumberGroup({.lanes = 2}, [](tv::Batch<int>) { busy->execute("a", 1); });
      busy->execute("a", 1);
      send(drains, "a", range(1, 500));
      std::exit(5);
    });
    CHECK(outcome.status == 5);
    CHECK(outcome.err == "drained");
  }
  SUBCASE("from the handler of a static group") {
    const tv::test::Outcome outcome = tv::test::forked([]() -> int {
      static NumberGroup group({.lanes = 2}, [](tv::Batch<int>) { std::exit(5); });
      group.execute("a", 1);
      for (;;) ::pause();
    });
    CHECK(outcome.status == 5);
    CHECK(outcome.err.empty());
  }
}

TEST_CASE("lanes have their maker's signal mask, replacements too, and the supervisor takes no signal") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    sigset_t mask;
    ::sigemptyset(&mask);
    ::sigaddset(&mask, SIGUSR1);
    ::pthread_sigmask(SIG_BLOCK, &mask, nullptr);
    int as_made = 0;
    NumberGroup group({.lanes = 1}, [&, calls = 0](tv::Batch<int>) mutable {
      sigset_t before;
      sigset_t second;
      ::sigemptyset(&second);
      ::sigaddset(&second, SIGUSR2);
      ::pthread_sigmask(SIG_BLOCK, &second, &before);
      if (::sigismember(&before, SIGUSR1) == 1 && ::sigismember(&before, SIGUSR2) == 0) ++as_made;
      if (++calls == 1) ::pthread_exit(nullptr);
    });
    group.execute("a", 1);
    group.flush();
    // Only the supervisor could now take this signal, and it would end the process.
    ::sigaddset(&mask, SIGUSR2);
    ::pthread_sigmask(SIG_BLOCK, &mask, nullptr);
    ::kill(::getpid(), SIGUSR2);
    return as_made;
  });
  CHECK(outcome.status == 2);
}

TEST_CASE("whichever allocation fails, an accepted message is handled once or handed back") {
  const tv::GroupOptions options{.name = "a group with a name too long to be inline", .lanes = 2};
  bool ran_out = true;
  for (std::int64_t allowed = 0; ran_out; ++allowed) {
    std::atomic<std::size_t> handled{0};
    std::size_t accepted = 0;
    std::size_t returned = 0;
    std::optional<NumberGroup> group;
    const auto handler = [&](tv::Batch<int> batch) {
      if (batch.key == "halts") throw std::bad_alloc();
      handled += batch.messages.size();
    };
    const auto take_back = [&] {
      for (const auto& [key, messages] : group->shutdown_now()) returned += messages.size();
    };
    tv::test::allocation_limit = tv::test::allocations + allowed;
    try {
      group.emplace(options, handler, halt_quietly);
      for (int i = 0; i < 40; ++i) accepted = group->execute(i % 2 == 0 ? "halts" : std::to_string(i), i);
      group->flush();
      take_back();
    } catch (const std::bad_alloc&) {
    }
    // Lanes need no memory.
    if (group) group->flush();
    ran_out = tv::test::allocations > tv::test::allocation_limit.exchange(INT64_MAX);
    if (!group) continue;
    take_back();
    REQUIRE(handled == accepted / 2);
    REQUIRE(returned == accepted - handled);
    REQUIRE(group->stats().submitted == accepted);
  }
}

TEST_CASE("a message whose copy throws is not accepted, and harms no other") {
  static int copies_left = 0;
  struct Fragile {
    explicit Fragile(int number) : text(std::to_string(number) + std::string(40, '.')) {}
    Fragile(const Fragile& other) : text(other.text) {
      if (copies_left-- == 0) throw std::runtime_error("no copy");
    }
    std::string text;
  };
  for (int copies = 0; copies < 50; ++copies) {
    tv::ExecutorGroup<Fragile> group(
        {.lanes = 1}, [](tv::Batch<Fragile>) { throw std::bad_alloc(); },
        [](const auto&) { return tv::Recovery::halt(); });
    copies_left = copies;
    Numbers accepted;
    for (int number = 0; number < 12; ++number) {
      if (message_of<std::runtime_error>([&] { group.execute("a", Fragile(number)); }).empty())
        accepted.push_back(number);
    }
    Numbers returned;
    const auto take_back = [&] {
      auto left = group.shutdown_now(2min);
      for (const Fragile& message : left["a"]) returned.push_back(std::stoi(message.text));
    };
    if (!message_of<std::runtime_error>(take_back).empty()) take_back();
    REQUIRE(returned == accepted);
  }
}

TEST_CASE("a million keys come and go, and memory returns to where it was" *
          doctest::skip(threadvitals::test::sanitized)) {
  const auto in_use = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  Gate gate;
  tv::GroupOptions options{.name = "million", .lanes = 1, .check_interval = 10ms};
  // Beside the mailboxes, the allocator's own caches count as in use.
  std::size_t allowance = 128 << 10;
  int keys = 1'000'000;
  SUBCASE("balanced") {}
  SUBCASE("sticky, which remembers a few") {
    options.assignment = tv::Assignment::sticky;
    allowance = 16 << 20;
    keys = 200'000;
  }
  NumberGroup group(options, [&](tv::Batch<int> batch) {
    if (batch.messages[0] == 0) gate.pass();
  });
  const std::size_t before = in_use();
  for (int key = 0; key < keys; ++key) {
    group.execute(std::to_string(key), key);
    if (key != 150'000) continue;
    CHECK(in_use() > before + 2 * allowance);
    gate.open();
  }
  CHECK(group.flush());
  CHECK(observed_group("million").numbers.keys.bits == 0);
  CHECK_MESSAGE(eventually([&] { return in_use() < before + allowance; }), (in_use() - before),
                " bytes remain");
}
