#include "consumer.hpp"

namespace threadvitals::test {

TEST_CASE("the README shows the example that is in examples/quickstart") {
  CHECK(source_file("examples/quickstart/main.cpp") == readme_block("cpp"));
  CHECK(source_file("examples/quickstart/CMakeLists.txt").ends_with(readme_block("cmake")));
}

TEST_CASE_FIXTURE(Consumer, "an installation that has been moved serves CMake, pkg-config and the agent") {
  must_run({"cmake", "--install", built(".."), "--prefix", path("installed")});
  std::filesystem::rename(path("installed"), path("moved"));

  build(readme_block("cpp"), readme_block("cmake"), {"-DCMAKE_PREFIX_PATH=" + path("moved")});
  check_runs_as_the_readme_says(path("build/app"));
  CHECK_FALSE(has(run({"ldd", path("build/app")}).out, THREADVITALS_SOURCE_DIR));

  must_run(
      {"sh", "-c",
       R"sh(cd "$0" && c++ -std=c++20 main.cpp -o by-pkg-config $(pkg-config --cflags --libs threadvitals) \
                 -Wl,-rpath,$(pkg-config --variable=libdir threadvitals))sh",
       path("")},
      {"PKG_CONFIG_PATH=" + path("moved/" THREADVITALS_LIBDIR "/pkgconfig")});
  check_runs_as_the_readme_says(path("by-pkg-config"));

  must_run({path("moved/bin/threadvitals"), "run", "--web.listen-address=127.0.0.1:0",
            "--dump.directory=" + path("dumps"), "--", "true"});
}

}  // namespace threadvitals::test
