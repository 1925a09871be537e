#include <nlohmann/json.hpp>
#include <sstream>

#include "served.hpp"

namespace threadvitals::test {

std::string Served::incident(const std::string& kind) const {
  std::string id;
  const auto is_listed = [&] {
    const auto list = nlohmann::json::parse(get("/incidents").body);
    for (const auto& entry : list.at("incidents")) {
      if (entry.at("kind") == kind) id = entry.at("id");
    }
    return !id.empty();
  };
  REQUIRE_MESSAGE(eventually(is_listed), agent.errors());
  return "/incidents/" + id;
}

TEST_CASE("every route answers while all workers are blocked and the queue is full") {
  Service service;
  service.order("exhaust");
  const Served served("serve", {service.id()});
  const std::string incident = served.incident("exhaustion");

  CHECK_HAS(served.get("/metrics").headers, "version=0.0.4");
  CHECK(served.get("/-/healthy").status == 200);
  CHECK(served.get("/health").status == 200);
  CHECK_HAS(served.get("/").headers, "Content-Security-Policy: default-src 'none'");
  CHECK_HAS(served.get("/").body, "href=\"threaddump\"");
  CHECK(nlohmann::json::parse(served.get("/pools").body).at("pools").at(0).at("active") == 2);

  for (const std::string& page : {std::string("/threaddump"), incident}) {
    CHECK_HAS(served.get(page).body, "hold_a_worker");
    CHECK_HAS(served.get(page).body, "This text is folded");
    CHECK_FALSE(has(served.get(page + "?all=true").body, "This text is folded"));
    CHECK_HAS(served.get(page + "?format=jstack").body, " nid=0x");
    CHECK_HAS(served.get(page + "?format=folded").body, ";hold_a_worker");
    CHECK(nlohmann::json::parse(served.get(page + "?format=json").body).at("pid") == service.pid());
    CHECK_HAS(fetch(served.url + page, {"-H", "Accept: application/json"}).headers, "application/json");
    CHECK_HAS(fetch(served.url + page + "?format=text", {"-H", "Accept: application/json"}).headers,
              "text/plain");
  }
  CHECK_HAS(served.get("/threaddump?lines=true").body, "service.cpp:");
  CHECK(served.get("/threaddump?format=&pool=&process=&lines=").status == 200);
  CHECK(nlohmann::json::parse(served.get("/threaddump?pool=orders&format=json").body).at("threads").size() ==
        2);

  for (const std::string& page : Words{"/", "/threaddump", "/pools", "/incidents", incident}) {
    CHECK(fetch(served.url + page, {"-H", "Host: shop.example"}).status == 403);
  }
  for (const char* page : {"/metrics", "/health", "/-/healthy"}) {
    CHECK(fetch(served.url + page, {"-H", "Host: shop.example"}).status == 200);
  }
  const std::string check = "/health?check=exhaustion";
  CHECK_HAS(served.get(check).body, "is exhausted");
  const Reply to_stranger = fetch(served.url + check, {"-H", "Host: shop.example"});
  CHECK(to_stranger.status == 503);
  CHECK_FALSE(has(to_stranger.body, "is exhausted"));
}

TEST_CASE("a wrong parameter is refused with the choices") {
  Service service;
  service.order("fill");
  const Served served("serve", {service.id()});
  REQUIRE(served.comes_to(2, "pool_threads"));
  const auto refused = [&](const std::string& page, int status, const std::string& help) {
    const Reply reply = served.get(page);
    CHECK_MESSAGE(reply.status == status, page);
    CHECK_HAS(reply.body, help);
  };
  refused("/threaddump?format=xml", 400, "jstack");
  refused("/threaddump?format=json&format=text", 400, "more than once");
  refused("/threaddump?all=perhaps", 400, "true or false");
  refused("/threaddump?lines=perhaps", 400, "true or false");
  refused("/threaddump?pool=%1b[31m", 404, "\\x1b[31m\". Pools: orders");
  refused("/threaddump?process=1", 404, "agent_service");
  refused("/health?check=boredom", 400, "deadlock");
  refused("/incidents/..%2f..%2fweb.yml", 404, "no incident");
}

TEST_CASE("health fails for a deadlock, unless another check is asked for") {
  Service service;
  const Served served("serve", {service.id()});
  CHECK(served.get("/health").status == 200);
  service.order("deadlock");
  REQUIRE(eventually([&] { return served.get("/health").status == 503; }));
  CHECK(nlohmann::json::parse(served.get("/health").body).at("findings").at(0).at("kind") == "deadlock");
  CHECK(served.get("/health?check=stuck_task").status == 200);
  CHECK(served.get("/health?check=stuck_task,deadlock").status == 503);
  CHECK(served.get("/-/healthy").status == 200);
}

TEST_CASE("a name with quotes, a line break, HTML, Chinese and cut UTF-8 breaks no format") {
  Service service;
  service.order("exhaust an oddly named pool");
  const Served served("serve", {service.id()});
  for (const std::string& page :
       Words{served.incident("exhaustion") + "?format=json", "/pools", "/threaddump?format=json"}) {
    CHECK_HAS(nlohmann::json::parse(served.get(page).body).dump(), "订单");
  }
  CHECK_HAS(served.get("/metrics").body, "订单");
  CHECK(promtool_complaints(served.url) == "");
}

TEST_CASE("with JSON logs every line is JSON, and an incident is one of them") {
  Service service;
  service.order("exhaust");
  Served served("serve", {service.id(), "--log.format", "json"});
  const std::string id = served.incident("exhaustion").substr(sizeof "/incidents");
  REQUIRE(served.logs(id));
  ::kill(served.agent.pid(), SIGTERM);
  const Outcome outcome = served.agent.finish();
  CHECK(outcome.status == 0);
  std::istringstream log(outcome.err);
  int mentions = 0;
  for (std::string line; std::getline(log, line);) {
    CHECK_MESSAGE(nlohmann::json::accept(line), line);
    mentions += has(line, id) ? 1 : 0;
  }
  CHECK(mentions == 1);
}

}  // namespace threadvitals::test
