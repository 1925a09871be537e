// The history of a real program, against that program's own record.
#include <doctest/doctest.h>

#include <set>
#include <sstream>

#include "observer/model/spelling.hpp"
#include "observer/staged.hpp"
#include "observer/stepped_watch.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {
namespace {

struct Diary : Staged {
  explicit Diary(int seed = 1) : Staged({built("diary"), std::to_string(seed)}) {}

  /// Returns its record, once its threads have got there.
  std::string order(std::string_view line) {
    write_line(line);
    std::string record = read_line();
    REQUIRE(eventually([&] { return is_settled(pid()); }));
    return record;
  }
};

const model::Activity& activity_at(const model::History& history, int id, model::Time time) {
  const auto thread = std::ranges::find(history.threads, id, &model::ThreadHistory::id);
  REQUIRE(thread != history.threads.end());
  const auto span = std::ranges::find_if(
      thread->spans, [&](const model::Span& one) { return one.start <= time && time < one.end; });
  REQUIRE(span != thread->spans.end());
  return history.activities.at(span->activity);
}

bool is_under(const model::Stack& stack, const std::string& function) {
  return std::ranges::any_of(
      stack.frames, [&](const model::Frame& frame) { return frame.function.starts_with(function + '('); });
}

TEST_CASE("a hiccup of 3 s in an unmodified program is named a minute later") {
  Diary diary;
  SteppedWatch watch(diary.pid());
  watch.pass(10);
  diary.order("hiccup");
  watch.pass(3);
  const model::Dump during = watch.process.take_dump({});
  CHECK(std::ranges::count(during.highlights,
                           "8 threads are under handle_request, where there are usually none.",
                           &model::Highlight::summary) == 1);
  diary.order("rest");
  watch.pass(60);

  CHECK_HAS(watch.text(),
            "\n  16:00:10 to 16:00:13: 8 threads (worker) waited for g_sessions under handle_request, "
            "held by diary (" +
                std::to_string(diary.pid()) + "), which was in read under compact_sessions");
  const model::History history = watch.read();
  REQUIRE(history.episodes.size() == 1);
  CHECK(history.episodes[0].thread_seconds == doctest::Approx(24));
  CHECK(history.episodes[0].holder_id == diary.pid());
  CHECK(watch.read({.since = watch.now.wall - std::chrono::seconds(60)}).episodes.empty());

  const model::Contention contention = watch.process.history().contention(watch.now);
  REQUIRE(contention.holders.size() == 1);
  CHECK(is_under(contention.holders[0].stack, "compact_sessions"));
  CHECK(contention.holders[0].contentions == 8);
  CHECK(contention.holders[0].delay_seconds == doctest::Approx(24));
  const model::Contention recent =
      watch.process.history().recent_contention(std::chrono::seconds(62), watch.now);
  REQUIRE(recent.holders.size() == 1);
  CHECK(is_under(recent.holders[0].stack, "compact_sessions"));
  CHECK(recent.holders[0].contentions == 8);
  CHECK(recent.holders[0].delay_seconds == doctest::Approx(16));
}

TEST_CASE("the history agrees with a program's own record of what it did") {
  std::set<std::string> functions;
  for (const int seed : {1, 2}) {
    CAPTURE(seed);
    Diary diary(seed);
    SteppedWatch watch(diary.pid());
    std::map<model::Time, std::string> records;
    for (int second = 0; second < 40; ++second) {
      records[watch.now.wall] = diary.order("shuffle");
      watch.pass(1);
    }
    diary.order("rest");

    const model::History history = watch.read();
    double waited = 0;
    for (const auto& [time, record] : records) {
      const std::string moment = model::time_text(time);
      std::istringstream words(record);
      int id = 0;
      int holder = 0;
      for (std::string function; words >> id >> function >> holder;) {
        INFO(moment, ": ", id, " in ", function);
        functions.insert(function);
        const model::Activity& activity = activity_at(history, id, time);
        const model::Stack& stack = history.stacks.at(activity.stack);
        CHECK((activity.kernel_state == model::KernelState::running) == (function == "compute"));
        // A running thread has frames only if perf gave them.
        if (function != "compute" || !stack.frames.empty()) CHECK(is_under(stack, function));
        CHECK(activity.owner_id == holder);
        if (holder != 0) CHECK(activity.lock_name == "g_sessions");
        waited += holder != 0 ? 1 : 0;
      }
    }
    double in_episodes = 0;
    for (const model::Episode& episode : history.episodes) {
      if (has(episode.summary, "g_sessions")) in_episodes += episode.thread_seconds;
    }
    CHECK(in_episodes > 0);
    CHECK(in_episodes <= waited);
  }
  CHECK(functions.size() == 7);
}

TEST_CASE("sampling wakes no thread") {
  Diary diary;
  diary.order("hiccup");
  const proc::TaskFolder tasks(diary.pid());
  const auto counts = [&] {
    std::vector<source::RunCounts> all;
    for (const int id : threads_of(diary.pid())) all.push_back(tasks.schedstat(id).value());
    return all;
  };
  const auto before = counts();
  SteppedWatch watch(diary.pid());
  watch.pass(5);
  CHECK(watch.read().threads.size() == 9);
  CHECK((counts() == before));
}

}  // namespace
}  // namespace threadvitals::test
