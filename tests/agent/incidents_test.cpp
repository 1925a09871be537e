#include <nlohmann/json.hpp>

#include "agent/served.hpp"

namespace threadvitals::test {

// As PHP's workers do behind the lock on one session's file.
TEST_CASE("six processes of a service behind one file lock are one finding and one incident") {
  const ScratchFolder folder;
  const std::string lock = folder.path() / "session";
  const std::string script = R"(for i in 1 2 3 4 5 6; do flock "$0" true & done; echo; read -r end)";
  const Service service({"flock", "--close", lock, "sh", "-c", script, lock});
  // With no interval, only their common cause can keep them to one.
  Served served("serve", {service.id(), "--children", "--stall.after=1s", "--dump.interval=0s"});

  nlohmann::json findings;
  REQUIRE(eventually([&] {
    findings = nlohmann::json::parse(served.get("/health?check=stall").body)["findings"];
    return !findings.empty() && findings[0]["threadIds"].size() >= 6;
  }));
  CHECK(findings.size() == 1);
  ::kill(served.agent.pid(), SIGTERM);
  const Outcome outcome = served.agent.finish();
  CHECK_HAS(outcome.err, "Incident in ");
  CHECK_MESSAGE(outcome.err.find("Incident in ") == outcome.err.rfind("Incident in "), outcome.err);
}

}  // namespace threadvitals::test
