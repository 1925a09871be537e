#include "observer/snapshot/snapshotter.hpp"
#include "observer/wording/examine.hpp"
#include "system/ailing.hpp"

namespace threadvitals::test {

TEST_CASE_FIXTURE(Watching, "10,000 scans of a heavily contended but correct program give no finding") {
  const Ailing target("contended");
  observer.attach("shop", target.pid);
  snapshot::Snapshotter snapshotter({.pid = target.pid});
  int owned_waits = 0;
  for (int scan = 0; scan < 10'000; ++scan) {
    const model::Snapshot snapshot = snapshotter.take({.running_threads = false}, {});
    for (const model::Thread& thread : snapshot.threads) owned_waits += thread.wait && thread.wait->confirmed;
    for (const model::Finding& finding : wording::findings(snapshot)) FAIL_CHECK(finding.summary);
  }
  MESSAGE("waits with a confirmed owner: ", owned_waits);
  CHECK(owned_waits > 1000);
  CHECK(observer.incidents().empty());
}

}  // namespace threadvitals::test
