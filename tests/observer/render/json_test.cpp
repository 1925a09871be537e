#include "observer/render/json.hpp"

#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "observer/render/format.hpp"
#include "observer/render/printable.hpp"
#include "observer/render/samples.hpp"
#include "support/contains.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

model::Incident incident_in(const std::string& text) {
  return std::get<model::Incident>(render::parse_json(text));
}

}  // namespace

TEST_CASE("JSON has the public field names") {
  const std::string text = render::json(sample_dump());
  CHECK(text.starts_with(
      R"({"schemaVersion":1,"time":"2026-12-25T16:00:00.123Z","host":"web-7","pid":4100,"process":"shop",)"));
  for (
      const char* part :
      {R"({"name":"shop","path":"/usr/bin/shop","buildId":"9f2c","loadBias":"0x55d0c0a00000"})",
       R"("findings":[{"kind":"deadlock","summary":"Two threads","threadIds":[4101,4102]}])",
       R"("threadId":4101,"namespaceThreadId":8,"threadName":"io-1","threadState":"BLOCKED")",
       R"("waitKind":"mutex")", R"("lockName":"g_accounts+64","lockOwnerId":4102,"lockOwnerName":"io-2")",
       R"("pool":"io","task":"pay 1","taskSeconds":12.5)", R"("stackComplete":true,"stackTrace":[)",
       R"({"address":"0x55d0c0a01234","module":"shop","moduleOffset":"0x1234",)",
       R"js("methodName":"bank::transfer(int, int)","fileName":"/src/bank.cpp","lineNumber":42,"shortName":"bank::transfer"})js"}) {
    CHECK_HAS(text, part);
  }
}

TEST_CASE("what JSON wrote reads back the same") {
  const std::string dump = render::json(sample_dump());
  CHECK(render::json(std::get<model::Dump>(render::parse_json(dump))) == dump);
  const std::string incident = render::json(sample_incident());
  CHECK(render::json(incident_in(incident)) == incident);
  CHECK(render::json(incident_in("\xef\xbb\xbf" + incident + "\r\n")) == incident);
  CHECK(render::parse_incident_entry(incident).summary == "Pool io is full");
  for (const std::string& name : hostile_names) {
    CHECK(incident_in(render::json(hostile_incident(name))).dump.snapshot.threads[0].name ==
          render::valid_utf8(name));
  }
}

TEST_CASE("a delay of less than a millisecond before the stacks is read back") {
  for (const int rejection_us : {100, 900}) {
    model::Incident incident = sample_incident();
    incident.exhaustion->time += std::chrono::microseconds(rejection_us);
    incident.dump.snapshot.time = incident.exhaustion->time + std::chrono::microseconds(400);
    const model::Incident read = incident_in(render::json(incident));
    CHECK(std::chrono::round<std::chrono::microseconds>(read.dump.snapshot.time - read.exhaustion->time)
              .count() == 400);
    CHECK(render::incident(read, render::Format::text) == render::incident(incident, render::Format::text));
  }
}

TEST_CASE("a version 1 incident stays readable") {
  // Never regenerate this file: it stands for those on users' disks.
  const model::Incident incident = incident_in(whole_file(render_fixtures + "incident-v1.json"));
  CHECK(render::incident(incident, render::Format::text, {.all = true}) ==
        render::incident(sample_incident(), render::Format::text, {.all = true}));
  CHECK(incident.entry.time == sample_incident().entry.time);
}

TEST_CASE("every member of a file that 0.2.0 wrote is read, and written again unchanged") {
  // Never regenerate these either. Members may be added to them, but none may change or go.
  for (const std::string name : {"every-member-0.2.0.json", "deadlock-0.2.0.json", "dump-0.2.0.json"}) {
    const std::string stored = whole_file(render_fixtures + name);
    const std::string again =
        std::visit([](const auto& read) { return render::json(read); }, render::parse_json(stored));
    for (const auto& change :
         nlohmann::json::diff(nlohmann::json::parse(stored), nlohmann::json::parse(again)))
      CHECK_MESSAGE(change.at("op") == "add", name, ": ", change.dump());
  }
}

TEST_CASE("a sink gets the same JSON in pieces of a bounded size") {
  model::Dump dump = sample_dump();
  dump.snapshot.threads.resize(1000, dump.snapshot.threads.back());
  std::string pieces;
  std::size_t largest = 0;
  const std::string rest = render::json(dump, [&](std::string_view piece) {
    pieces += piece;
    largest = std::max(largest, piece.size());
  });
  CHECK(rest.empty());
  CHECK(pieces == render::json(dump));
  CHECK(pieces.size() > 500'000);
  CHECK(largest < 70'000);
}

TEST_CASE("documents that follow one another are told apart, whatever their strings hold") {
  const std::vector<std::string_view> documents{"{\"a\":\"}\\\"{\\\\\"}\n", "{\n \"b\": [{}]\n}",
                                                "{\"cut\":["};
  CHECK(render::json_documents(std::string(documents[0]).append(documents[1]).append(documents[2])) ==
        documents);
  CHECK(render::json_documents("{}\r\n\n").size() == 1);
}

TEST_CASE("a released file whose stacks could not be read counts as not checked") {
  std::string text = whole_file(render_fixtures + "incident-v1.json");
  const std::string readable = R"("stacksReadable":true)";
  text.replace(text.find(readable), readable.size(), R"("stacksReadable":false)");
  CHECK(incident_in(text).dump.snapshot.unchecked == "the stacks could not be read");
}

TEST_CASE(
    "the summary, wait times and owners elsewhere are absent where unknown, and read back where known") {
  model::Dump dump = sample_dump();
  const std::string without = render::json(dump);
  model::Thread& thread = dump.snapshot.threads[0];
  thread.wait_seconds = 41.5;
  thread.cpu_share = 0.25;
  thread.idle = false;
  thread.wait->owner_pids = {812};
  dump.highlights = {{"Busy.", {4101}}};
  dump.snapshot.unchecked = "no time";
  dump.snapshot.title = "shop: worker";
  dump.snapshot.frozen = true;
  dump.findings[0].proven = true;
  dump.findings[0].root_thread_id = 4101;
  const std::string text = render::json(dump);
  for (const std::string member :
       {R"("waitSeconds":41.5)", R"("cpuShare":0.25)", R"("idle":false)", R"("lockOwnerPid":812)",
        R"("highlights":[{"summary":"Busy.","threadIds":[4101]}])", R"("unchecked":"no time")",
        R"("title":"shop: worker")", R"("frozen":true)", R"("proven":true)", R"("rootThreadId":4101)"}) {
    CHECK_HAS(text, member);
    CHECK_FALSE(has(without, member.substr(0, member.find(':'))));
  }
  CHECK(render::json(std::get<model::Dump>(render::parse_json(text))) == text);
}

TEST_CASE("what is no dump is refused, with the reason") {
  const std::string whole = render::json(sample_incident());
  const auto with = [&](const std::string& part, const std::string& other) {
    return std::string(whole).replace(whole.find(part), part.size(), other);
  };
  const std::pair<std::string, const char*> cases[] = {
      {"", "it is not JSON"},
      {whole.substr(0, whole.size() - 20), "it is not JSON"},
      {"[]", "it has no \"schemaVersion\""},
      {std::string(100'000, '['), "nested too deeply"},
      {with("\"schemaVersion\":1", "\"schemaVersion\":2"), "schema version 2"},
      {with("\"pid\":4100", "\"pid\":\"4100\""), "\"pid\" has the wrong type"},
      {with("\"pid\":4100", "\"pid\":1e300"), "\"pid\" is not a whole number"},
      {with("\"pid\":4100", "\"pid\":4294971396"), "\"pid\" is out of range"},
      {with("\"threads\":[", "\"threads\":[7,"), "\"threads\" has the wrong type, number"},
      {with("0x55d0c0a00000", "0xzz"), "\"loadBias\" is not an address"},
  };
  for (const auto& each : cases) {
    CHECK_THROWS_WITH_AS(render::parse_json(each.first), doctest::Contains(each.second), std::runtime_error);
  }
  CHECK_THROWS_AS(render::parse_incident_entry(cases[1].first), std::runtime_error);
}

TEST_CASE("a damaged incident is refused or shown, and nothing worse") {
  std::mt19937 random(20261225);
  const std::string whole = render::json(sample_incident());
  int shown = 0;
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string text = whole;
    text[random() % text.size()] = "9-e\"x{"[random() % 6];
    try {
      const auto read = [](const auto& document) { return render::json(document); };
      shown += std::visit(read, render::parse_json(text)).empty() ? 0 : 1;
    } catch (const std::runtime_error&) {
      ++refused;
    }
  }
  CHECK(shown > 0);
  CHECK(refused > 0);
  CHECK(shown + refused == 300);
}

}  // namespace threadvitals::test
