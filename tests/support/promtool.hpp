#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "support/child.hpp"
#include "support/requirement.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {

/// Prometheus's own parser and linter must have nothing to say about a scrape.
inline void check_with_promtool(const std::string& metrics) {
  const std::string promtool = THREADVITALS_SOURCE_DIR "/build/servers/bin/promtool";
  if (!available(std::filesystem::exists(promtool), "no promtool: run scripts/unpack prometheus")) return;
  const ScratchFolder folder;
  std::ofstream(folder.path() / "scrape") << metrics;
  const Outcome outcome =
      run({"sh", "-c", R"(exec "$0" check metrics <"$1")", promtool, folder.path() / "scrape"});
  CHECK(outcome.status == 0);
  CHECK(outcome.out + outcome.err == "");
}

}  // namespace threadvitals::test
