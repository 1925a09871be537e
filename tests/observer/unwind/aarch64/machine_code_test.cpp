// What only aarch64 has: signed return addresses, and callers that the stack does not name.
#include <sys/auxv.h>

#include "observer/staged.hpp"

namespace threadvitals::test {
namespace {

std::vector<std::string> functions_of(const model::Thread& thread) {
  std::vector<std::string> functions;
  functions.reserve(thread.frames.size());
  for (const model::Frame& frame : thread.frames) functions.push_back(frame.function);
  return functions;
}

TEST_CASE("a program that signs its return addresses has the stacks of one that does not") {
  if (!available((::getauxval(AT_HWCAP) & HWCAP_PACA) != 0, "this processor does not sign addresses")) return;
  const model::Snapshot plain = Staged({built("shapes_optimised")}).dump();
  const model::Snapshot with_signatures = Staged({built("shapes_signed")}).dump();
  REQUIRE(with_signatures.threads.size() == plain.threads.size());
  for (const model::Thread& thread : with_signatures.threads) {
    INFO(stack_text(thread));
    const model::Thread same = thread.id == with_signatures.pid ? thread_with_id(plain, plain.pid)
                                                                : thread_named(plain, thread.name);
    CHECK(functions_of(thread) == functions_of(same));
    CHECK(thread.stack_complete == same.stack_complete);
  }
}

TEST_CASE("the caller of a leaf is eu-stack's where the code proves it, and is never guessed") {
  for (const std::string build : {"leaf_callers", "leaf_callers_static", "leaf_callers_clang"}) {
    CAPTURE(build);
    if (!available(::access(built(build).c_str(), X_OK) == 0,
                   "the target leaf_callers_by_clang is not built"))
      continue;
    const Staged target({built(build)});
    const model::Snapshot snapshot = target.dump();
    const model::Snapshot again = target.dump();
    auto request = patient();
    request.thorough = true;
    const model::Snapshot thorough = target.dump(request);
    auto theirs = eu_stack(target.pid());

    CHECK(snapshot.threads.size() == 11);
    for (model::Thread thread : snapshot.threads) {
      INFO(stack_text(thread));
      CHECK(thread_with_id(again, thread.id).run_count == thread.run_count);
      const model::Thread whole = thread_with_id(thorough, thread.id);
      CHECK(whole.stack_complete);
      if (thread.name == "pointer" || thread.name == "alloca" || thread.name == "leftovers") {
        CHECK(holds(thread.stack_problem, "needs a register"));
        CHECK(addresses_of(thread).size() == 1);
        CHECK(agrees(whole, theirs[thread.id]));
        continue;
      }
      REQUIRE(thread.stack_complete);
      // Several calls in one function fit, so only the function is named.
      if (thread.name == "twins" || thread.name == "future") {
        model::Frame& caller = thread.frames.at(1);
        CHECK(caller.address == caller.function_address + 1);
        CHECK(caller.function_address == thread_with_id(thorough, thread.id).frames.at(1).function_address);
        caller.address = theirs[thread.id].at(1);
      }
      CHECK(agrees(thread, theirs[thread.id]));
    }
  }
}

}  // namespace
}  // namespace threadvitals::test
