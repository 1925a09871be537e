// Names of frames from real compilers of other languages.
#include <doctest/doctest.h>

#include <regex>

#include "observer/staged.hpp"
#include "system/cores.hpp"

namespace threadvitals::test {
namespace {

TEST_CASE("no name in a Rust program stays mangled or keeps its hash") {
  for (const char* program : {"bank", "bank_v0"}) {
    const Child bank({built(program), "cross"});
    model::Dump dump;
    REQUIRE(eventually([&] {
      dump = parsed_dump({std::to_string(bank.pid())});
      return std::ranges::count_if(dump.snapshot.threads,
                                   [](auto& thread) { return has_frame(thread, "bank::transfer"); }) == 2;
    }));
    const std::regex mangled("^_R|^_ZN|::h[0-9a-f]{16}|[$]LT[$]");
    for (const model::Thread& thread : dump.snapshot.threads) {
      for (const model::Frame& frame : thread.frames)
        CHECK_MESSAGE(!std::regex_search(frame.function, mangled), frame.function);
    }
  }
  CHECK_HAS(run({"nm", built("bank_v0")}).out, "_4bank8transfer");
}

constexpr const char* node_shop = R"js(
  const fs = require("fs");
  function awaitPayment() { fs.writeSync(1, "ready\n"); fs.readSync(0, Buffer.alloc(1)); }
  function priceCart() { for (let sum = 0; sum >= 0; ) sum = (sum + 1) % 1000; }
  function checkout() { awaitPayment(); priceCart(); }
  setImmediate(checkout);
)js";

/// Whether the stack is complete, and has these functions from the inside out.
bool goes_through(const model::Thread& thread, const Words& functions) {
  auto next = functions.begin();
  for (const model::Frame& frame : thread.frames) {
    if (next != functions.end() && has(frame.function, *next)) ++next;
  }
  return thread.stack_complete && next == functions.end();
}

TEST_CASE("Node's stacks have its JavaScript functions and the native ones below, also in a container") {
  if (!can_make_namespaces()) return;
  // Its map is /tmp/perf-1.map, in a /tmp of its own.
  Child container(
      in_namespaces({"sh", "-c", R"(mount -t tmpfs tmpfs /tmp && cd /tmp && exec node --perf-basic-prof \
          --interpreted-frames-native-stack -e "$0")",
                     node_shop}));
  REQUIRE(container.read_line() == "ready");
  const std::string id = std::to_string(child_of(container.pid()));
  const auto comes_to = [&](const Words& functions) {
    model::Thread main_thread;
    const bool found = eventually([&] {
      main_thread = parsed_dump({id, "--thread", id}).snapshot.threads.at(0);
      return goes_through(main_thread, functions);
    });
    CHECK_MESSAGE(found, stack_text(main_thread));
  };
  comes_to({"read", "readSync", "awaitPayment [eval]:3", "checkout [eval]:5", "uv_run", "node::Start"});
  CHECK_HAS(agent_dump({id, "--format=folded"}).out, "checkout [eval]:5");

  // V8 marks optimised code with a star.
  container.write_line("");
  comes_to({"*priceCart [eval]:4", "checkout [eval]:5", "uv_run", "node::Start"});
  const std::string text = agent_dump({id}).out;
  CHECK_HAS(text.substr(0, text.find("#0")), "checkout [eval]:5");
}

}  // namespace
}  // namespace threadvitals::test
