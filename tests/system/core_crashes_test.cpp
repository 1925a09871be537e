// What a core file says of the signal that ended its process.
#include <doctest/doctest.h>

#include <fstream>

#include "observer/model/lookup.hpp"
#include "system/cores.hpp"

namespace threadvitals::test {
namespace {

const model::Thread& crashed_thread(const model::Dump& dump) {
  REQUIRE(dump.snapshot.crash);
  const model::Thread* thread = model::thread_with_id(dump.snapshot, dump.snapshot.crash->thread_id);
  REQUIRE(thread != nullptr);
  return *thread;
}

std::string first_line_of(const std::string& text) { return text.substr(0, text.find('\n')); }

TEST_CASE("every format gives the signal, and the crashing thread first, also through show") {
  if (!kernel_writes_cores()) return;
  Crashing program("fault");
  const std::string core = program.core_at_its_end();
  const auto in_format = [&](const std::string& format) {
    return agent_dump({"--core", core, "--format", format}).out;
  };
  const model::Dump dump = parsed_dump({"--core", core});
  const std::string id = std::to_string(crashed_thread(dump).id);
  CHECK(id != program.id());
  CHECK(dump.snapshot.crash->signal == SIGSEGV);
  CHECK(dump.snapshot.crash->fault_address == 16U);
  CHECK_HAS(dump.highlights.at(0).summary,
            "crashing (" + id + ") crashed with SIGSEGV at address 0x10 in parse_order");

  const std::string text = in_format("text");
  CHECK_HAS(text.substr(0, text.find("Findings")), "SIGSEGV at address 0x10");
  CHECK(text.find("#0   parse_order") == text.find("#0"));
  const std::string jstack = in_format("jstack");
  CHECK_HAS(jstack, "SIGSEGV at address 0x10");
  CHECK(jstack.find("\"crashing\" #" + id) == jstack.find("\"crashing\""));
  CHECK_HAS(first_line_of(in_format("folded")), "serve;parse_order;[SIGSEGV] 1");
  const std::string json = in_format("json");
  CHECK_HAS(json, R"("threads":[{"threadId":)" + id);

  const std::string saved = program.saved.path() / "dump.json";
  std::ofstream(saved) << json;
  for (const std::string format : {"text", "jstack", "json", "folded"})
    CHECK(run({built("threadvitals"), "show", saved, "--format", format}).out == in_format(format));
  CHECK(agent_dump({"--core", core, "--check"}).status == 0);
}

TEST_CASE("the stack of an abort, an overflow and a call to nowhere leads to its cause") {
  if (!kernel_writes_cores()) return;
  for (const std::string mode : {"abort", "overflow", "call"}) {
    INFO(mode);
    Crashing program(mode);
    const model::Dump dump = parsed_dump({"--core", program.core_at_its_end()});
    const model::Thread& thread = crashed_thread(dump);
    CHECK(dump.snapshot.crash->signal == (mode == "abort" ? SIGABRT : SIGSEGV));
    CHECK(dump.snapshot.crash->fault_address.has_value() == (mode != "abort"));
    CHECK_FALSE(dump.snapshot.crash->sender_pid);
    CHECK(thread.stack_complete);
    CHECK(has_frame(thread, "parse_order"));
  }
}

TEST_CASE("a signal from outside names its sender, and blames no thread") {
  if (!kernel_writes_cores()) return;
  Crashing program("lock");
  program.await_lock_wait();
  const model::Dump dump = parsed_dump({"--core", program.abort()});
  CHECK_HAS(dump.highlights.at(0).summary, "killed by SIGABRT from pid " + std::to_string(::getpid()));
}

TEST_CASE("a thread is followed out of the vDSO, which only the core has") {
  if (!kernel_writes_cores()) return;
  REQUIRE(eventually([] {
    Crashing program("clock");
    REQUIRE(eventually([&] { return has(agent_dump({program.id(), "--thorough"}).out, "parse_order"); }));
    const model::Dump dump = parsed_dump({"--core", program.abort()});
    return std::ranges::any_of(dump.snapshot.threads, [&](const model::Thread& thread) {
      CHECK(thread.stack_complete);
      const model::Module* module = model::module_of(dump.snapshot, thread.frames.at(0));
      return module != nullptr && module->name == "[vdso]" && has_frame(thread, "parse_order");
    });
  }));
}

}  // namespace
}  // namespace threadvitals::test
