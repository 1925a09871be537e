#include <nlohmann/json.hpp>

#include "served.hpp"

namespace threadvitals::test {

TEST_CASE("/history names a hiccup when it is over, in every format") {
  Service diary({built("diary")});
  const Served served("serve", {diary.id()});
  const auto history = [&] {
    return nlohmann::json::parse(served.get("/history?format=json&since=5m").body);
  };
  diary.order("hiccup");
  const std::string episode =
      "8 threads (worker) waited for g_sessions under handle_request, held by diary (" + diary.id() +
      "), which was in read under compact_sessions";
  REQUIRE_MESSAGE(eventually([&] { return has(served.get("/history").body, episode); }),
                  served.get("/history").body);
  diary.order("rest");
  REQUIRE(eventually([&] { return !has(served.get("/history").body, "It had not ended"); }));

  CHECK(history().at("episodes").at(0).at("holderId") == diary.pid());
  CHECK(history().at("threads").size() == 9);
  CHECK_HAS(served.get("/history?format=folded").body, ";handle_request");
  CHECK_HAS(served.get("/history?format=trace").body, "traceEvents");
  for (const char* page : {"/history?format=pprof", "/debug/fgprof?seconds=1", "/debug/pprof/mutex"}) {
    CHECK_MESSAGE(served.get(page).body.starts_with("\x1f\x8b"), page);
    CHECK(fetch(served.url + page, {"-H", "Host: shop.example"}).status == 403);
  }

  const auto refused = [&](const std::string& page, int status, const std::string& help) {
    const Reply reply = served.get(page);
    CHECK_MESSAGE(reply.status == status, page);
    CHECK_HAS(reply.body, help);
  };
  refused("/history?since=yesterday", 400, "since: 'yesterday' is not a time: write an age such as");
  refused("/history?since=1m&until=5m", 400, "since=5m&until=1m");
  refused("/history?since=2200-01-01T00:00:00Z", 400, "in the future");
  refused("/history?format=jstack", 400, "text, json, folded, pprof, trace");
  refused("/history?process=other", 404, "There are: diary");
  refused("/history?pool=orders", 404, "No pool is named \"orders\". Pools: ");
  refused("/history?until=1h", 200, "no samples in this range");
  refused("/debug/fgprof?seconds=901", 400, "from 1 to 900");
  refused("/debug/pprof/mutex?seconds=soon", 400, "whole number");
}

TEST_CASE("the incident of a crash has what led up to it, and the history outlives the process") {
  Service service;
  const Service other({built("diary")});
  service.order("fill");
  const Served served("serve", {service.id(), other.id()});
  const std::string page = "/history?pool=orders&format=json";
  REQUIRE(eventually([&] { return has(served.get(page).body, "hold_a_worker"); }));
  CHECK(served.get("/history?format=json").status == 400);
  service.write_line("crash");
  const std::string incident = served.incident("unclean_exit");
  const std::string text = served.get(incident).body;
  CHECK_HAS(text, "The threads in the last sample");
  CHECK_HAS(text, "hold_a_worker");
  CHECK(nlohmann::json::parse(served.get(incident + "?format=json").body).at("leadUp").at("pid") ==
        service.pid());
  CHECK_HAS(served.get("/history?process=agent_service&format=json").body, "hold_a_worker");
  CHECK_HAS(served.get("/history").body, "The process has ended");
}

TEST_CASE("with --history 0 the routes say how to turn it on") {
  const Service service;
  const Served served("serve", {service.id(), "--history", "0"});
  for (const char* page : {"/history", "/debug/fgprof?seconds=900", "/debug/pprof/mutex"}) {
    CHECK(served.get(page).status == 404);
    CHECK_HAS(served.get(page).body, "--history");
  }
}

}  // namespace threadvitals::test
