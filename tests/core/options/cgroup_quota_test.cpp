#include "core/options/cgroup_quota.hpp"

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "support/scratch_folder.hpp"

namespace {

/// The kernel's files, in a folder.
struct CgroupFiles {
  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root.path() / path).parent_path());
    std::ofstream(root.path() / path) << text << '\n';
  }
  void limit_version_1(const std::string& folder, int quota) const {
    write(folder + "/cpu.cfs_quota_us", std::to_string(quota));
    write(folder + "/cpu.cfs_period_us", "100000");
  }
  /// 0 if there is no quota.
  std::size_t cpus() const { return threadvitals::pool::cgroup_cpu_quota(root.path()).value_or(0); }

  threadvitals::test::ScratchFolder root;
};

}  // namespace

TEST_CASE_FIXTURE(CgroupFiles, "under cgroup v1 a service's own quota counts, and its slice's") {
  write("proc/self/cgroup",
        "5:cpuset:/\n4:cpu,cpuacct:/system.slice/shop.service\n0::/system.slice/shop.service");
  write("proc/self/mountinfo",
        "30 25 0:26 / /sys/fs/cgroup/cpuset rw shared:9 - cgroup cgroup rw,cpuset\n"
        "31 25 0:27 / /sys/fs/cgroup/cpu,cpuacct rw shared:10 - cgroup cgroup rw,cpu,cpuacct\n"
        "32 25 0:28 / /sys/fs/cgroup/unified rw shared:11 - cgroup2 cgroup2 rw");
  limit_version_1("sys/fs/cgroup/cpu,cpuacct", -1);
  limit_version_1("sys/fs/cgroup/cpu,cpuacct/system.slice/other.service", 100'000);
  CHECK(cpus() == 0);
  limit_version_1("sys/fs/cgroup/cpu,cpuacct/system.slice/shop.service", 350'000);
  CHECK(cpus() == 4);
  limit_version_1("sys/fs/cgroup/cpu,cpuacct/system.slice", 200'000);
  CHECK(cpus() == 2);
}

TEST_CASE_FIXTURE(CgroupFiles, "a container's mount starts at its own cgroup") {
  write("proc/self/cgroup", R"(4:cpu:/machine.slice/my\x2dshop.scope/app)");
  write("proc/self/mountinfo",
        R"(31 25 0:27 /machine.slice/my\134x2dshop.scope /my\040cgroups ro - cgroup cgroup rw,cpu)");
  limit_version_1("my cgroups", 300'000);
  CHECK(cpus() == 3);
  limit_version_1("my cgroups/app", 50'000);
  CHECK(cpus() == 1);
}

TEST_CASE_FIXTURE(CgroupFiles, "under cgroup v2 the least quota of a cgroup and its ancestors counts") {
  CHECK(cpus() == 0);
  write("proc/self/cgroup", "0::/pods/shop");
  write("proc/self/mountinfo", "32 25 0:28 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate");
  write("sys/fs/cgroup/pods/shop/cpu.max", "max 100000");
  CHECK(cpus() == 0);
  write("sys/fs/cgroup/pods/cpu.max", "250000 100000");
  CHECK(cpus() == 3);
  write("proc/self/cgroup", "0::/");
  write("sys/fs/cgroup/cpu.max", "500000 100000");
  CHECK(cpus() == 5);
}
