// The formats for other tools. tests/system/pprof_test.cpp gives the profiles to pprof itself.
#include <doctest/doctest.h>
#include <zlib.h>

#include <map>
#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>

#include "observer/render/folded.hpp"
#include "observer/render/pprof.hpp"
#include "observer/render/printable.hpp"
#include "observer/render/sample_history.hpp"
#include "observer/render/trace.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {
namespace {

using TraceEvent = nlohmann::ordered_json;

/// Holds a trace to the Trace Event format, and returns each track's slices as "start+length name", in
/// seconds from `origin` and indented by their depth.
std::map<int, std::string> tracks_of(const std::string& trace, model::Time origin) {
  const auto zero = std::chrono::duration_cast<std::chrono::microseconds>(origin.time_since_epoch()).count();
  std::map<int, std::string> tracks;
  std::map<int, std::vector<std::int64_t>> open_ends;
  std::map<int, int> open_episodes;
  const TraceEvent document = TraceEvent::parse(trace);
  for (const TraceEvent& event : document.at("traceEvents")) {
    INFO(event.dump());
    const std::string phase = event.at("ph"), name = event.at("name");
    const int thread = event.at("tid");
    REQUIRE((event.at("pid").is_number_integer() && event.at("ts").is_number_integer()));
    if (phase == "M") {
      CHECK(event.at("args").at("name").is_string());
      if (name == "thread_name") CHECK(tracks.emplace(thread, "").second);
    } else if (phase == "C") {
      for (const TraceEvent& value : event.at("args")) CHECK(value.is_number());
    } else if (phase == "b" || phase == "e") {
      CHECK(event.at("cat").is_string());
      CHECK((open_episodes[event.at("id").get<int>()] += phase == "b" ? 1 : -1) >= 0);
    } else if (phase == "i") {
      CHECK(event.at("s") == "p");
    } else {
      REQUIRE(phase == "X");
      const std::int64_t start = event.at("ts"), length = event.at("dur");
      CHECK(length > 0);
      std::vector<std::int64_t>& ends = open_ends[thread];
      while (!ends.empty() && ends.back() <= start) ends.pop_back();
      CHECK_MESSAGE((ends.empty() || start + length <= ends.back()), "slices may only nest");
      tracks.at(thread) += std::string(ends.size(), ' ') + std::to_string((start - zero) / 1'000'000) + '+' +
                           std::to_string(length / 1'000'000) + ' ' + name + '\n';
      ends.push_back(start + length);
    }
  }
  for (const auto& episode : open_episodes) CHECK(episode.second == 0);
  return tracks;
}

std::string gunzipped(std::string packed) {
  std::string bytes(1 << 20, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(bytes.data()),
                  .avail_out = static_cast<uInt>(bytes.size())};
  REQUIRE(inflateInit2(&stream, MAX_WBITS + 16) == Z_OK);
  CHECK(::inflate(&stream, Z_FINISH) == Z_STREAM_END);
  CHECK(stream.avail_in == 0);
  ::inflateEnd(&stream);
  return bytes.substr(0, stream.total_out);
}

/// Checks what pprof itself would put right as it reads, and returns the strings.
std::vector<std::string> strings_of_profile(const std::string& packed, const std::string& program) {
  constexpr unsigned mapping = 3, function = 5, string_table = 6, filename = 5;
  const std::string bytes = gunzipped(packed);
  std::vector<std::string> strings;
  std::map<unsigned, std::uint64_t> last_ids;
  std::uint64_t first_file = 0;
  for (protozero::pbf_reader profile(bytes); profile.next();) {
    const unsigned tag = profile.tag();
    if (tag == string_table) {
      strings.push_back(profile.get_string());
    } else if (tag >= mapping && tag <= function) {
      protozero::pbf_reader entry = profile.get_message();
      REQUIRE(entry.next(1));
      CHECK(entry.get_uint64() == ++last_ids[tag]);
      if (tag == mapping && first_file == 0 && entry.next(filename)) first_file = entry.get_uint64();
    } else {
      profile.skip();
    }
  }
  CHECK(strings.at(0).empty());
  CHECK(strings.at(first_file) == program);
  return strings;
}

}  // namespace

TEST_CASE("a history is folded by the time that each stack lasted") {
  model::History history = ten_seconds();
  CHECK(render::folded(history) ==
        "main;[incomplete];shop+0x5000;shop::compact 5\n"
        "main;[running] 2\n"
        "orders;shop::serve;pthread_cond_wait 7\n"
        "orders;shop::serve;shop::handle;shop::find;pthread_mutex_lock 6\n");
  history.interval_seconds = 2;
  CHECK_HAS(render::folded(history), "pthread_mutex_lock 3\n");
}

TEST_CASE("a trace has a track for each thread, with its state above its frames") {
  model::History history = ten_seconds();
  const std::string trace = render::trace(history);
  const auto tracks = tracks_of(trace, history.since);
  CHECK(tracks.size() == 3);
  CHECK(tracks.at(4100) == "3+7 running\n 3+5 shop+0x5000\n  3+5 shop::compact\n");
  CHECK(tracks.at(4101) ==
        "0+3 idle\n 0+3 shop::serve\n"
        "3+3 waits for g_sessions\n 3+3 shop::serve\n  3+3 shop::handle\n   3+3 shop::find\n"
        "6+4 idle\n 6+4 shop::serve\n");
  CHECK_HAS(trace, R"x("task":"cart 17","waitsForThread":"main (4100)")x");
  CHECK_HAS(trace, R"({"ph":"b","name":"2 threads waited for g_sessions")");
  CHECK_HAS(trace, R"({"active":2,"queued":5,"completed":0,"rejected":1})");

  SUBCASE("also if the clock was set back") {
    history.threads[1].spans[1].start -= std::chrono::seconds(2);
    CHECK(tracks_of(render::trace(history), history.since) == tracks);
  }
  SUBCASE("and with no samples it is still a trace") {
    CHECK(tracks_of(render::trace(model::History()), {}).empty());
  }
}

TEST_CASE("a long trace keeps the innermost frames, and says so") {
  model::History history = ten_seconds();
  history.threads.resize(1);
  std::vector<model::Span>& spans = history.threads[0].spans;
  spans.clear();
  for (int i = 0; i < 100'001; ++i)
    spans.push_back(
        {history.since + std::chrono::seconds(i), history.since + std::chrono::seconds(i + 1), 2});
  const std::string trace = render::trace(history);
  CHECK(tracks_of(trace, history.since).at(4100) == "0+100001 running\n 0+100001 shop::compact\n");
  CHECK_HAS(trace, "cut to 1 innermost frame.");
}

TEST_CASE(
    "in a trace of dumps each lasts until the next, and a single one reaches back to each wait's start") {
  std::vector<model::Dump> dumps(3, sample_dump());
  const model::Time start = dumps[0].snapshot.time;
  dumps[0].snapshot.threads[0].wait_seconds = 12;
  dumps[1].snapshot.time += std::chrono::seconds(2);
  dumps[1].snapshot.threads.pop_back();
  dumps[2].snapshot.time += std::chrono::seconds(4);
  const std::string trace = render::samples(dumps, render::Format::trace);
  CHECK(tracks_of(trace, start).at(4101) == "0+6 waits for g_accounts+64\n 0+6 bank::transfer\n");
  CHECK_HAS(tracks_of(trace, start).at(4102), "0+2 bank::transfer\n4+2 waits for");
  CHECK_HAS(trace, R"("name":"deadlock")");
  CHECK(trace.find(R"("name":"deadlock")") == trace.rfind(R"("name":"deadlock")"));
  CHECK(tracks_of(render::dump(dumps[0], render::Format::trace), start).at(4101).starts_with("-12+12 waits"));
}

TEST_CASE("an incident's trace is of the minute before it") {
  model::Incident incident = sample_incident();
  incident.lead_up = ten_seconds();
  const std::string trace = render::incident(incident, render::Format::trace);
  CHECK_HAS(tracks_of(trace, incident.lead_up->since).at(4102), "3+3 waits for g_sessions");
  CHECK_HAS(trace, "pool io");
}

TEST_CASE("a profile's ids count from 1, the program comes first, and no label is a thread's or a task's") {
  const std::vector<std::string> strings = strings_of_profile(render::pprof(ten_seconds()), "/usr/bin/shop");
  for (const char* text :
       {"wallclock", "orders", "BLOCKED", "IDLE", "9f2c", "shop::handle", "shop::handle(int)"})
    CHECK_MESSAGE(std::ranges::count(strings, text) == 1, text);
  for (const std::string& text : strings) CHECK_FALSE((has(text, "cart 17") || has(text, "4101")));
}

TEST_CASE("no name breaks a trace or reaches a terminal through a profile") {
  for (const std::string& name : hostile_names) {
    const model::Incident incident = hostile_incident(name);
    const std::string trace = render::incident(incident, render::Format::trace);
    CHECK(tracks_of(trace, incident.dump.snapshot.time).size() == 3);
    CHECK(std::ranges::all_of(trace, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
    const std::string profile = render::incident(incident, render::Format::pprof);
    for (const std::string& text : strings_of_profile(profile, render::printable(name)))
      CHECK(render::printable(text) == text);
  }
}

}  // namespace threadvitals::test
