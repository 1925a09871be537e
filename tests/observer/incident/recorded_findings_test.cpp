// Which service tells of a hang that crosses several.
#include "observer/incident/recorded_findings.hpp"

#include <doctest/doctest.h>

namespace threadvitals::test {

TEST_CASE("of services that leave the telling to each other, one has the incident") {
  const auto peers = std::make_shared<incident::RecordedFindings::Peers>();
  const std::chrono::minutes interval(1);
  incident::RecordedFindings web(interval, peers), api(interval, peers), store(interval, peers);
  const auto now = base::Clock::now();
  const auto exhaustion = [](std::uint64_t listener, std::initializer_list<std::uint64_t> awaited) {
    model::Finding finding{.shared_cause = {model::Cause::Type::listener, listener}, .listener = "port"};
    for (const std::uint64_t one : awaited)
      finding.further_causes.insert({model::Cause::Type::listener, one});
    return finding;
  };

  CHECK(api.take_new(std::array{exhaustion(2, {})}, 20, now).size() == 1);
  CHECK(store.take_new(std::array{exhaustion(3, {})}, 30, now).size() == 1);
  CHECK(web.take_new(std::array{exhaustion(1, {2})}, 10, now).empty());
  // The captures see further. The store calls back to the web server.
  CHECK_FALSE(api.confirm(exhaustion(2, {3}), 20, now));
  CHECK(store.confirm(exhaustion(3, {1}), 30, now));
}

}  // namespace threadvitals::test
