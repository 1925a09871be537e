// The profiles, as `go tool pprof` reads them.
#include <doctest/doctest.h>

#include <fstream>

#include "observer/render/pprof.hpp"
#include "observer/render/sample_history.hpp"
#include "system/hang.hpp"

namespace threadvitals::test {
namespace {

/// With runs of spaces made single. `source` is a file or an address.
std::string pprof_report(const Words& options, const std::string& source) {
  const ScratchFolder home;
  const Outcome outcome =
      run(Words{"go", "tool", "pprof"} + options + Words{source}, {"HOME=" + home.path().string()});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  // It would try to name frames itself if it took any for unnamed.
  CHECK_MESSAGE(!has(outcome.err, "ymboliz"), outcome.err);
  return std::regex_replace(outcome.out, std::regex(" +"), " ");
}

std::string report_of(const std::string& profile, const Words& options) {
  const ScratchFolder folder;
  std::ofstream(folder.path() / "profile.pb.gz", std::ios::binary) << profile;
  return pprof_report(options, folder.path() / "profile.pb.gz");
}

TEST_CASE("pprof adds up a history's wall time by stack, line and label") {
  const std::string profile = render::pprof(ten_seconds());
  const std::string top = report_of(profile, {"-top"});
  for (const char* part : {"File: shop\nBuild ID: 9f2c\nType: time\n", "Duration: 10s, Total samples = 20s",
                           "6s 30.00% pthread_mutex_lock\n", "13s 65.00% shop::serve\n",
                           "6s 30.00% shop::find (inline)\n", "5s 25.00% shop+0x5000\n",
                           "5s 25.00% [incomplete]\n", "2s 10.00% [running]\n", "13s 65.00% [orders]\n"})
    CHECK_HAS(top, part);
  CHECK_HAS(report_of(profile, {"-top", "-lines"}), "shop::handle /src/shop.cpp:42\n");
  CHECK_HAS(report_of(profile, {"-top", "-sample_index=samples", "-tagignore=state=IDLE"}),
            "accounting for 13, 65.00% of 20 total");
  CHECK_HAS(report_of(profile, {"-top", "-tagfocus=pool=orders"}), "accounting for 13s,");
  const std::string raw = report_of(profile, {"-raw"});
  CHECK_HAS(raw, "PeriodType: wallclock nanoseconds\nPeriod: 1000000000\n");
  CHECK_HAS(raw, "samples/count time/nanoseconds\n");
  CHECK_HAS(raw, ": 0x55d0c0a01233 M=1 shop::find /src/shop.hpp:7");
  CHECK_HAS(report_of(render::pprof(model::History()), {"-raw"}), "samples/count time/nanoseconds\n");
}

TEST_CASE("pprof charges contention to the holder") {
  const model::History history = ten_seconds();
  const std::string profile = render::pprof(model::Contention{
      history.process, history.since, history.until, {{history.stacks[2], 2, 6}, {{}, 1, 2}}});
  const std::string top = report_of(profile, {"-top"});
  for (const char* part :
       {"Type: delay\n", "6s 75.00% shop::compact\n", "2s 25.00% [holder's stack unknown]\n"})
    CHECK_HAS(top, part);
  CHECK_HAS(report_of(profile, {"-top", "-contentions"}), "of 3 total");
}

TEST_CASE("pprof opens what dump and show write") {
  const Hanging convoy({{built("hangs"), "convoy"}});
  const Words dump{built("threadvitals"), "dump", convoy.id()};
  REQUIRE(eventually([&] { return has(run(dump + soon).out, "stall: 12 threads"); }));

  const std::string once = report_of(run(dump + Words{"--format=pprof"}).out, {"-top"});
  for (const char* part :
       {"File: hangs\n", "Type: threads\n", "of 35 total", " 12 34.29% hang::handle_request\n"})
    CHECK_HAS(once, part);

  const Words show{"sh", "-c", R"("$@" --count 3 --format json | "$0" show - --format pprof)",
                   built("threadvitals")};
  const std::string thrice = report_of(run(show + dump).out, {"-top", "-sample_index=samples"});
  for (const char* part : {"File: hangs\n", "of 105 total", " 36 34.29% hang::handle_request\n"})
    CHECK_HAS(thrice, part);
}

TEST_CASE("pprof fetches from a running agent") {
  const Hanging convoy({{built("hangs"), "convoy"}});
  const Served served("serve", Words{convoy.id()} + soon);
  REQUIRE(eventually([&] { return has(served.get("/threaddump").body, "stall: 12 threads"); }));
  CHECK_HAS(pprof_report({"-top"}, served.url + "/threaddump?format=pprof"),
            " 12 34.29% hang::handle_request\n");
}

}  // namespace
}  // namespace threadvitals::test
