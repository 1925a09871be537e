#include "observer/source/live/proc/cgroup.hpp"

#include <doctest/doctest.h>

#include <fstream>

#include "support/scratch_folder.hpp"

namespace threadvitals::test {

TEST_CASE("throttling is read from the nearest cgroup that has a quota") {
  const ScratchFolder root;
  const auto put = [&](const std::string& path, const char* text) {
    std::filesystem::create_directories((root.path() / path).parent_path());
    std::ofstream(root.path() / path) << text;
  };
  const auto throttled = [&](const char* memberships) {
    put("process/cgroup", memberships);
    return proc::read_throttling(root.path() / "process", root.path() / "sys")
        .value_or(proc::Throttling())
        .throttled_periods;
  };
  put("sys/pod/cpu.stat", "usage_usec 9\nnr_periods 100\nnr_throttled 80\nthrottled_usec 5\n");
  put("sys/pod/app/cpu.stat", "usage_usec 9\nnr_periods 0\nnr_throttled 0\n");
  put("sys/cpu/cpu.stat", "nr_periods 10\nnr_throttled 7\nthrottled_time 1\n");
  CHECK(throttled("0::/pod/app\n") == 80);
  CHECK(throttled("0::/elsewhere\n") == 0);
  CHECK(throttled("3:cpuset:/x\n2:cpu,cpuacct:/docker/abc\n0::/pod\n") == 7);
  CHECK(throttled("nonsense") == 0);
}

}  // namespace threadvitals::test
