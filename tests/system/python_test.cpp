// Python's frames and locks, in Debian's CPython and in the later ones that pythons.sh fetches.
#include <doctest/doctest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "system/cores.hpp"
#include "system/hang.hpp"

namespace threadvitals::test {
namespace {

using nlohmann::json;

const std::string scripts = THREADVITALS_SOURCE_DIR "/tests/system/targets/hangs/";

bool is_fetched(const std::string& name) {
  return available(std::filesystem::exists(THREADVITALS_PYTHONS "/" + name + "/fetched"),
                   name + " is fetched with micromamba, by CTest");
}

Words pythons() {
  Words all{THREADVITALS_PYTHON};
  for (const std::string release : {"3.12", "3.13", "3.14"}) {
    if (is_fetched(release)) all.push_back(THREADVITALS_PYTHONS "/" + release + "/bin/python3");
  }
  return all;
}

bool is_python(const model::Frame& frame) { return frame.language == model::Language::python; }

json python_frames(const model::Thread& thread) {
  json frames = json::array();
  for (const model::Frame& frame : thread.frames) {
    if (is_python(frame)) frames.push_back({frame.function, frame.file, frame.line});
  }
  return frames;
}

/// `own` is what frames.py has printed.
void check_against_own_account(const model::Snapshot& snapshot, const json& own) {
  REQUIRE(own.size() == 10);
  REQUIRE(snapshot.threads.size() == 11);
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.id == snapshot.pid) continue;
    json expected = own.at(std::to_string(thread.id));
    INFO(thread.name, ": ", thread.stack_problem);
    CHECK(thread.name == expected["name"].get<std::string>());
    CHECK(thread.stack_complete == (thread.name != "deeper"));
    if (thread.name == "deeper") expected["frames"].get_ref<json::array_t&>().resize(1024);
    CHECK(python_frames(thread) == expected["frames"]);
  }
}

const model::Thread& thread_named(const model::Snapshot& snapshot, const std::string& name) {
  const auto thread = std::ranges::find(snapshot.threads, name, &model::Thread::name);
  REQUIRE(thread != snapshot.threads.end());
  return *thread;
}

TEST_CASE(
    "Python's frames and names are those that Python itself gives, in their place among the native ones") {
  for (const std::string& python : pythons()) {
    INFO(python);
    Child program({python, scripts + "frames.py"});
    const json own = json::parse(program.read_line());
    const std::string pid = std::to_string(program.pid());
    const model::Snapshot snapshot = parsed_dump({pid}).snapshot;
    check_against_own_account(snapshot, own);

    std::string outline;
    for (const model::Frame& frame : thread_named(snapshot, "callback").frames) {
      if (is_python(frame) || has(frame.function, "qsort")) outline += frame.function + ' ';
    }
    CHECK(std::regex_search(outline, std::regex(R"(^rest compare (\S*qsort\S* )+through_c Thread\.run )")));
    const std::vector<model::Frame>& nested = thread_named(snapshot, "deep through C").frames;
    CHECK(std::ranges::adjacent_find(nested, [](const model::Frame& inner, const model::Frame& outer) {
            return inner.function == "descend_through_c" && is_python(outer) &&
                   outer.function == inner.function;
          }) == nested.end());

    const std::string text = agent_dump({pid}).out;
    CHECK_HAS(opening_of(text), "under rest (frames.py:19)");
    CHECK_HAS(text, "𠮷 at /srv/größe/店.py:70002");
    CHECK_FALSE(has(text, "_PyEval_"));
    CHECK_FALSE(has(text, "py-spy"));
    CHECK_HAS(agent_dump({pid, "--all"}).out, "_PyEval_");
    CHECK_HAS(agent_dump({pid, "--format=folded"}).out, ";Café.価格 (frames.py:61);");
    CHECK_HAS(agent_dump({pid, "--format=jstack"}).out, "\tat Café.価格(frames.py:61)\n");
  }
}

TEST_CASE("they agree with py-spy's") {
  if (!is_fetched("py-spy")) return;
  const std::string py_spy = THREADVITALS_PYTHONS "/py-spy/bin/py-spy";
  for (const std::string& python : pythons()) {
    INFO(python);
    // py-spy gives up on a process with a stack of more than 4,096 frames.
    Child program({python, scripts + "frames.py", "2000"});
    program.read_line();
    const std::string pid = std::to_string(program.pid());
    const Outcome spy = run({py_spy, "dump", "--json", "--nonblocking", "--pid", pid});
    REQUIRE_MESSAGE(spy.status == 0, spy.err);
    // By where each is, since py-spy's names have no class.
    std::multiset<std::string> theirs, ours;
    for (const json& thread : json::parse(spy.out)) {
      std::string stack;
      for (const json& frame : thread["frames"]) {
        // It also shows the frame that CPython 3.13 puts in for the return from a constructor.
        if (frame["filename"] != "__init__") stack += frame["filename"].dump() + frame["line"].dump();
      }
      if (thread["frames"].size() < 1024 && has(stack, "threading.py")) theirs.insert(stack);
    }
    const model::Dump dump = parsed_dump({pid});
    for (const model::Thread& thread : dump.snapshot.threads) {
      std::string stack;
      for (const json& frame : python_frames(thread)) stack += frame[1].dump() + frame[2].dump();
      if (thread.stack_complete && has(stack, "threading.py")) ours.insert(stack);
    }
    CHECK(ours.size() == 9);
    CHECK(ours == theirs);
  }
}

TEST_CASE("a core file has them too") {
  for (const std::string& python : pythons()) {
    INFO(python);
    Dumpable program({python, scripts + "frames.py"});
    const json own = json::parse(program.child.read_line());
    check_against_own_account(parsed_dump({"--core", program.gcore()}).snapshot, own);
  }
}

TEST_CASE("so has the history") {
  Child program({THREADVITALS_PYTHON, scripts + "frames.py"});
  program.read_line();
  const Served served("serve", {std::to_string(program.pid())});
  CHECK(
      eventually([&] { return has(served.get("/history?format=folded").body, ";numbers (frames.py:23);"); }));
  CHECK_HAS(served.get("/history?format=json").body, R"("language":"python")");
}

TEST_CASE("a thread that runs on has only calls that its program makes") {
  const std::map<std::string, Words> callers{{"ping", {"pong", "<module>"}},
                                             {"pong", {"ping"}},
                                             {"other_ping", {"other_pong", "<module>"}},
                                             {"other_pong", {"other_ping"}}};
  for (const std::string& python : pythons()) {
    INFO(python);
    Child program({python, scripts + "locks.py", "restless"});
    program.read_line();
    int stacks = 0;
    CHECK(eventually([&] {
      const model::Thread thread = parsed_dump({std::to_string(program.pid())}).snapshot.threads.at(0);
      const json frames = python_frames(thread);
      INFO(frames.dump());
      for (std::size_t i = 0; i + 1 < frames.size(); ++i) {
        const Words& possible = callers.at(frames[i][0].get<std::string>());
        CHECK(std::ranges::count(possible, frames[i + 1][0].get<std::string>()) == 1);
      }
      if (!frames.empty()) CHECK(frames.back()[0] == "<module>");
      return !frames.empty() && ++stacks == 8;
    }));
  }
}

std::vector<Hang> lock_hangs(const std::string& python) {
  const Words locks{python, scripts + "locks.py"}, gil{python, scripts + "gil.py"};
  return {{locks + Words{"Lock"}, "stall", {"left", "right", "a threading.Lock", "transfer (locks.py:22)"}},
          {locks + Words{"acquire"}, "stall", {"teller", "a threading.Lock", "withdraw (locks.py:27)"}},
          {locks + Words{"RLock"}, "deadlock", {"held by left", "held by right", "a threading.RLock"}},
          {locks + Words{"join"}, "deadlock", {"joins teller", "withdraw"}},
          {locks + Words{"parked"}, "", {"4 threads are idle: ThreadPoolExecutor", "(via Queue.get)"}},
          {gil + Words{"cycle"}, "deadlock", {"GIL", "engine"}}};
}

TEST_CASE("a wait for a lock is a stall or a deadlock, and one for a queue or an event is neither") {
  std::vector<Hang> hangs;
  for (const std::string& python : pythons())
    std::ranges::copy(lock_hangs(python), std::back_inserter(hangs));
  check_dumps(hangs);
}

TEST_CASE("they become incidents unasked") { check_incidents(lock_hangs(pythons().back())); }

TEST_CASE("an unknown build says so, and has no Python frames") {
  Child program({THREADVITALS_PYTHON, scripts + "locks.py", "unknown"});
  program.read_line();
  const std::string text = agent_dump({std::to_string(program.pid())}).out;
  CHECK_HAS(text, "is an unknown build");
  CHECK_HAS(text, "py-spy dump --pid");
  CHECK_FALSE(has(text, "locks.py"));
}

}  // namespace
}  // namespace threadvitals::test
