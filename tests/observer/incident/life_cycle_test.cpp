// When a service's finding is raised, holds and clears.
#include "observer/watch/life_cycle.hpp"

#include <doctest/doctest.h>

namespace threadvitals::test {
namespace {

struct ServiceLife {
  /// A second later, a look at that process shows these.
  std::vector<model::HeldFinding> look(int pid, const std::vector<model::Finding>& findings,
                                       bool checked = true) {
    return life_cycle.update(pid, {.findings = findings, .checked = checked}, now += std::chrono::seconds(1));
  }

  model::ProcessStatus status_of(std::vector<model::Finding> findings) const {
    model::ProcessStatus status{.findings = std::move(findings)};
    life_cycle.add_to(status);
    return status;
  }

  watch::LifeCycle life_cycle;
  model::Time now;
  const model::Finding stall{.kind = model::Kind::stall, .thread_ids = {1}, .root_thread_id = 7};
  const model::Finding full{.kind = model::Kind::exhaustion, .pool = "orders"};
};

}  // namespace

TEST_CASE_FIXTURE(ServiceLife, "life cycle: a finding holds until no process shows it, whatever its words") {
  const std::uint64_t raise = look(1, {stall}).at(0).raise;
  const model::Time raised = now;
  const model::Finding in_another{
      .kind = model::Kind::stall, .summary = "Other words", .thread_ids = {2}, .root_thread_id = 7};
  CHECK(look(2, {in_another}).size() == 1);
  const model::ProcessStatus both = status_of({stall, in_another});
  REQUIRE(both.findings.size() == 1);
  CHECK(both.findings[0].thread_ids == std::vector{1, 2});

  const model::HeldFinding left = look(1, {}).at(0);
  CHECK(left.raise == raise);
  CHECK(left.pid == 2);
  CHECK(status_of({}).held_since.at(model::id_of(stall)) == raised);
  CHECK(look(2, {}).empty());
  CHECK(status_of({}).held_since.empty());
  CHECK(look(1, {stall}).at(0).raise != raise);
}

TEST_CASE_FIXTURE(ServiceLife, "life cycle: a look that could not check clears only what the ledger shows") {
  look(1, {full, stall});
  const auto holding = look(1, {}, false);
  REQUIRE(holding.size() == 1);
  CHECK(holding[0].finding.kind == model::Kind::stall);
  CHECK(look(1, {}).empty());

  // A process that can never be wholly checked still recovers.
  look(1, {stall}, false);
  CHECK(look(1, {}, false).empty());
}

TEST_CASE_FIXTURE(ServiceLife, "life cycle: a status has a hang only once it is raised") {
  CHECK(status_of({stall, full}).findings.size() == 1);
  look(1, {stall});
  CHECK(status_of({stall, full}).findings.size() == 2);
}

}  // namespace threadvitals::test
