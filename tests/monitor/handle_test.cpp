// `Monitor::handle`, for a program that has a server of its own.
#include <atomic>
#include <cstdlib>
#include <memory>
#include <regex>
#include <set>
#include <thread>

#include <threadvitals/monitor.h>

#include "monitor/monitored.hpp"
#include "support/forked.hpp"
#include "support/gate.hpp"
#include "support/sanitized.hpp"

namespace threadvitals::test {
namespace {

/// Every first group of the pattern's matches.
std::vector<std::string> matches_in(const std::string& text, const std::regex& pattern) {
  std::vector<std::string> found;
  for (std::sregex_iterator each(text.begin(), text.end(), pattern), end; each != end; ++each)
    found.push_back((*each)[1]);
  return found;
}

#define TEN_TIMES(text) text text text text text text text text text text
void descend_under_a_long_name(int depth, Gate& gate) asm(TEN_TIMES(TEN_TIMES(TEN_TIMES("long"))));

[[gnu::noinline]] void descend_under_a_long_name(int depth, Gate& gate) {
  depth == 0 ? gate.pass() : descend_under_a_long_name(depth - 1, gate);
}

}  // namespace

TEST_CASE_FIXTURE(Monitored, "handle: a huge dump is streamed or refused, and never built whole" *
                                 doctest::skip(sanitized)) {
  options.history = {};
  start();
  Gate gate;
  // Ten distinct stacks, of 3.6 MB each.
  std::vector<std::jthread> threads;
  for (int depth = 900; depth < 910; ++depth)
    threads.emplace_back(descend_under_a_long_name, depth, std::ref(gate));
  gate.await(threads.size());
  const auto is_refused = [&](const std::string& query, const std::string& limit) {
    // On a slow machine, a dump may run out of time for its stacks.
    return eventually([&] {
      const Response response = monitor->handle("/threaddump" + query);
      return response.status == 400 && has(response.body, "larger than " + limit);
    });
  };
  CHECK(is_refused("?format=folded", "20 MiB"));
  CHECK(is_refused("?all=true", "20 MiB"));
  CHECK(is_refused("?format=jstack", "32 MiB"));
  CHECK(monitor->handle("/threaddump?format=pprof").status == 200);
  CHECK(monitor->handle("/threaddump").status == 200);
  CHECK(get("/threaddump?format=jstack").body.ends_with("<EndOfDump>\n"));
  gate.open();
}

TEST_CASE_FIXTURE(Monitored, "handle: every route answers with no port") {
  options.listen = "";
  start();
  FullPool full("my orders", 2);
  full.reject();
  const std::string id = incident(1).id;
  const std::vector<std::pair<std::string, std::string>> answers{
      {"/metrics", R"(threadvitals_pool_active_threads{process="shop",pool="my orders"} 2)"},
      {"/health", "findings"},
      {"/-/healthy", "Healthy"},
      {"/threaddump", "task 2"},
      {"threaddump/?pool=my+orders&format=jstack", "<EndOfDump>"},
      {"/threaddump?pool=my%20orders&format=json", "schemaVersion"},
      {"/pools", "task 1"},
      {"/incidents", id},
      {"/incidents/" + id, "exhaustion"},
      {"/incidents/" + id + "?format=jstack", "<EndOfDump>"},
      {"/history?format=json", "shop"},
      {"/debug/fgprof?seconds=1", "\x1f\x8b"},
      {"/debug/pprof/mutex", "\x1f\x8b"},
      {"/page/status", "my orders"},
      {"", "<html"}};
  for (const auto& answer : answers) {
    CAPTURE(answer.first);
    const Response response = monitor->handle(answer.first);
    CHECK(response.status == 200);
    CHECK_HAS(response.body, answer.second);
  }
  CHECK(monitor->port() == 0);
}

TEST_CASE_FIXTURE(Monitored, "handle: it answers as the Monitor's own server does") {
  start();
  for (const std::string target :
       {"/", "/page/main.js", "/page/none", "/-/healthy/", "/nothing", "/%2d/healthy", "/health?check=a+b%21",
        "/health?check=%zz", "/threaddump?format=xml", "/threaddump?pool=a&pool=b",
        "/threaddump?pool=a&pool=a", "/threaddump?all=%1b", "/incidents/none", "/debug/fgprof?seconds=0"}) {
    CAPTURE(target);
    const Reply served = get(target);
    const Response response = monitor->handle(target);
    CHECK(response.status == served.status);
    CHECK(response.body == served.body);
    CHECK_HAS(served.headers, "Content-Type: " + response.content_type + "\r\n");
    CHECK(response.headers.size() >= (target == "/" ? 3 : 2));
    for (const auto& header : response.headers)
      CHECK_HAS(served.headers, header.first + ": " + header.second);
  }
  CHECK(monitor->handle('/' + std::string(9000, 'x')).status == 414);
}

TEST_CASE_FIXTURE(Monitored, "handle: the live page needs nothing outside its prefix") {
  options.listen = "";
  start();
  const std::string page = monitor->handle("/").body;
  std::vector<std::string> wanted = matches_in(page, std::regex(R"re((?:href|src)="([^"#]+)")re"));
  const std::regex imported(R"(from ["']\./([a-z_]+\.js))");
  const std::regex absolute(
      R"([(=,] ?["'`](/(page|metrics|health|pools|incidents|threaddump|history|debug)))");
  std::set<std::string> fetched;
  while (!wanted.empty()) {
    const std::string address = wanted.back();
    wanted.pop_back();
    if (!fetched.insert(address).second) continue;
    CAPTURE(address);
    CHECK_FALSE(address.starts_with('/'));
    const Response response = monitor->handle('/' + address);
    CHECK(response.status == 200);
    if (!address.ends_with(".js")) continue;
    CHECK(matches_in(response.body, absolute).empty());
    for (const std::string& name : matches_in(response.body, imported)) wanted.push_back("page/" + name);
  }
  CHECK(fetched.contains("page/api.js"));
}

TEST_CASE_FIXTURE(Monitored, "handle: many threads may ask, and a callback too") {
  options.listen = "";
  std::promise<int> from_callback;
  options.on_incident = [&](const Incident& incident) {
    from_callback.set_value(monitor->handle("/incidents/" + incident.id).status);
  };
  start();
  std::atomic<int> answered{0};
  std::vector<std::jthread> askers(4);
  for (std::jthread& asker : askers) {
    asker = std::jthread([&] {
      for (const char* target : {"/threaddump", "/metrics", "/incidents"})
        answered += monitor->handle(target).status == 200 ? 1 : 0;
    });
  }
  askers.clear();
  CHECK(answered == 12);
  FullPool("orders", 1).reject();
  CHECK(from_callback.get_future().get() == 200);
  monitor.reset();
}

TEST_CASE_FIXTURE(Monitored, "handle: a Monitor that does not run says so" * doctest::skip(sanitized)) {
  start();
  const auto says = [](const Monitor& asked, const std::string& why) {
    const Response response = asked.handle("/metrics");
    return response.status == 503 && has(response.body, why);
  };
  const Outcome outcome = forked_amid_traffic([&] {
    ::setenv("THREADVITALS_DISABLE", "1", 1);
    return says(*monitor, "forked child") && says(Monitor(), "THREADVITALS_DISABLE") ? 0 : 1;
  });
  CHECK(outcome.status == 0);
}

TEST_CASE("handle: from C, an answer is one block with any bytes") {
  const ScratchFolder folder;
  threadvitals_monitor_options options = THREADVITALS_MONITOR_OPTIONS_INIT;
  options.listen = "";
  options.dump_directory = folder.path().c_str();
  threadvitals_monitor* monitor = threadvitals_monitor_create(&options);
  const std::unique_ptr<threadvitals_response, void (*)(void*)> response(
      threadvitals_monitor_handle(monitor, "/threaddump?format=pprof"), std::free);
  CHECK(threadvitals_monitor_handle(monitor, nullptr) == nullptr);
  threadvitals_monitor_destroy(monitor);
  REQUIRE(response != nullptr);
  CHECK(response->status == 200);
  CHECK(std::string(response->content_type) == "application/octet-stream");
  CHECK_HAS(response->headers, "Cache-Control: no-store\r\n");
  CHECK(std::string(response->body, response->body_size).starts_with("\x1f\x8b"));
  CHECK(response->body_size > std::string(response->body).size());
}

}  // namespace threadvitals::test
