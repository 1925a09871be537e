#include "consumer.hpp"

namespace threadvitals::test {
namespace {

const std::string as_subdirectory =
    "add_subdirectory(\"" THREADVITALS_SOURCE_DIR "\" threadvitals EXCLUDE_FROM_ALL)\n";

}  // namespace

TEST_CASE_FIXTURE(Consumer, "the README's example runs through add_subdirectory, with no test dependency") {
  build(readme_block("cpp"),
        as_subdirectory + "target_link_libraries(app PRIVATE threadvitals::threadvitals)\n",
        {"-DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON", "-DCMAKE_UNITY_BUILD=ON",
         "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"});
  check_runs_as_the_readme_says(path("build/app"));
}

TEST_CASE_FIXTURE(Consumer, "without tests, no test dependency is looked for") {
  must_run({"cmake", "-GNinja", "-S", THREADVITALS_SOURCE_DIR, "-B", path("all"), "-DBUILD_TESTING=OFF",
            "-DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON"});
}

TEST_CASE_FIXTURE(Consumer, "core alone builds, installs and links with no dependency") {
  must_run({"cmake", "-GNinja", "-S", THREADVITALS_SOURCE_DIR, "-B", path("core"),
            "-DTHREADVITALS_CORE_ONLY=ON", "-DCMAKE_BUILD_TYPE=None",
            "-DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON"});
  must_run({"cmake", "--build", path("core"), "--parallel", "2"});
  must_run({"cmake", "--install", path("core"), "--prefix", path("installed")});
  build(R"(#include <threadvitals/threadvitals.hpp>
           int main() { return threadvitals::ThreadPool(threadvitals::PoolOptions{}).submit([] { return 7; }).get(); })",
        "find_package(threadvitals CONFIG REQUIRED)\ntarget_link_libraries(app PRIVATE threadvitals::core)\n",
        {"-DCMAKE_PREFIX_PATH=" + path("installed")});
  CHECK(run({path("build/app")}).status == 7);

  std::istringstream libraries(run({"ldd", path("build/app")}).out);
  for (std::string line; std::getline(libraries, line);) {
    bool is_runtime = false;
    for (const char* name : {"libthreadvitals", "linux-", "libc.", "libm.", "libstdc++", "libgcc_s"}) {
      is_runtime = is_runtime || has(line.substr(0, line.find("=>")), name);
    }
    CHECK_MESSAGE(is_runtime, line);
  }
}

}  // namespace threadvitals::test
