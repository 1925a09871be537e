#include <set>

#include "observer/staged.hpp"

namespace threadvitals::test {
namespace {

const std::vector<std::string> five_builds{"shapes_optimised", "shapes_stripped", "shapes_static",
                                           "shapes_unoptimised", "shapes_frame_pointer"};

/// The thread that needs a register which the kernel keeps: the frame pointer, or on aarch64 the link
/// register.
const std::string needs_register = on_aarch64 ? "arguments" : "alloca";

std::set<std::string> incomplete_in(const model::Snapshot& snapshot) {
  std::set<std::string> names;
  for (const model::Thread& thread : snapshot.threads) {
    CHECK(thread.stack_complete == thread.stack_problem.empty());
    if (!thread.stack_complete) names.insert(thread.name);
  }
  return names;
}

/// On aarch64 eu-stack goes astray after a frame without unwind information, which is the third here. So the
/// stack must begin as eu-stack's does, and end as eu-stack's of another thread does.
void check_around_bare_frame(model::Thread thread, const Addresses& theirs, const Addresses& of_other) {
  const Addresses ours = addresses_of(thread);
  REQUIRE(std::min(ours.size(), of_other.size()) >= 3);
  CHECK(std::equal(ours.end() - 3, ours.end(), of_other.end() - 3));
  thread.frames.resize(3);
  thread.stack_complete = false;
  CHECK(agrees(thread, theirs));
}

TEST_CASE("stacks equal eu-stack's however the program was built, and only two kinds end early") {
  for (const std::string& build : five_builds) {
    CAPTURE(build);
    const Staged target({built(build)});
    const model::Snapshot snapshot = target.dump();
    auto theirs = eu_stack(target.pid());

    CHECK(snapshot.threads.size() == 12);
    for (const model::Thread& thread : snapshot.threads) {
      INFO(stack_text(thread));
      CHECK(thread.frames.size() >= (on_aarch64 && thread.name == needs_register ? 1 : 2));
      CHECK(thread.stack_complete == (thread.name != needs_register && thread.name != "jit-bare"));
      if (on_aarch64 && (thread.name == "handler" || thread.name == "jit")) {
        check_around_bare_frame(thread, theirs[thread.id], theirs[thread_named(snapshot, "plain").id]);
      } else {
        CHECK(agrees(thread, theirs[thread.id]));
      }
    }
  }
}

TEST_CASE("a thorough dump completes an alloca frame, and interrupts no complete thread") {
  const Staged target({built("shapes_optimised")});
  const model::Snapshot before = target.dump();
  auto request = patient();
  request.thorough = true;
  const model::Snapshot thorough = target.dump(request);

  CHECK(incomplete_in(thorough) == std::set<std::string>{"jit-bare"});
  check_complete_under(thread_named(thorough, "alloca"), "shapes::growing_frame()");
  CHECK(thread_named(thorough, "alloca").wait.value().system_call == (on_aarch64 ? "ppoll" : "pause"));
  CHECK(thread_named(target.dump(), "plain").run_count == thread_named(before, "plain").run_count);
  const model::Thread completed = thread_named(thorough, needs_register);
  CHECK(agrees(completed, eu_stack(target.pid())[completed.id]));
}

TEST_CASE("generated code has no module, and a signal handler's frames lead to those it interrupted") {
  const model::Snapshot snapshot = Staged({built("shapes_optimised")}).dump();

  const model::Thread jit = thread_named(snapshot, "jit");
  check_complete_under(jit, "shapes::run_generated");
  CHECK_FALSE(callers_of_pause(snapshot, "jit").at(1).module);

  const model::Thread handler = thread_named(snapshot, "handler");
  check_complete_under(handler, "shapes::signalled()");
  CHECK(callers_of_pause(snapshot, "handler").at(0).function == "shapes::handler(int)");
  CHECK(callers_of_pause(snapshot, "handler").at(2).interrupted);
}

TEST_CASE("a call through a null pointer has its callers") {
  const model::Thread thread = thread_named(Staged({built("restless"), "null-call"}).dump(), "crashed");
  check_complete_under(thread, "restless::call_nothing()");
  const auto null = std::ranges::find(thread.frames, 0, &model::Frame::address);
  REQUIRE(null != thread.frames.end());
  CHECK(std::next(null)->function == "restless::call_nothing()");
}

TEST_CASE("a thread that runs deep in a recursion has its innermost frames, and a mark") {
  const model::Thread thread = thread_named(Staged({built("restless"), "recursion"}).dump(), "run-compute");
  CHECK(thread.frames.size() == 1024);
  CHECK(thread.frames.back().function == "restless::descend(int)");
  CHECK(thread.stack_problem == "cut off at 1024 frames");
}

TEST_CASE("running threads are unwound wherever they are caught, the vDSO included") {
  for (const std::string build : {"shapes_optimised", "shapes_static", "shapes_frame_pointer"}) {
    CAPTURE(build);
    const Staged target({built(build), "running"});
    snapshot::Snapshotter snapshotter({.pid = target.pid()});
    const model::Snapshot first = snapshotter.take(patient(), {});
    check_complete_under(thread_named(first, "run-compute"), "shapes::compute()");

    auto request = patient();
    request.thorough = true;
    request.only_threads = {thread_named(first, "run-clock").id};
    int samples = 0;
    bool seen_in_vdso = false;
    // It is caught at the same place again and again unless it has had a CPU in between.
    CHECK(eventually([&] {
      const model::Snapshot snapshot = snapshotter.take(request, {});
      const model::Thread& thread = snapshot.threads.at(0);
      check_complete_under(thread, "shapes::read_clock()");
      if (snapshot.modules.at(thread.frames.at(0).module.value()).name == "[vdso]") seen_in_vdso = true;
      return ++samples >= 30 && seen_in_vdso;
    }));
  }
}

}  // namespace
}  // namespace threadvitals::test
