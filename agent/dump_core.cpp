#include "dump_core.hpp"

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "debuginfod.hpp"
#include "exit_status.hpp"
#include "observer/snapshot/pools/recorded_pools.hpp"
#include "observer/snapshot/take_dump.hpp"
#include "observer/source/core_file/core_process.hpp"
#include "observer/symbols/resymbolize.hpp"

namespace threadvitals::agent {

int dump_core(const CoreOptions& options, const ReportOptions& report) {
  std::optional<Debuginfod> debuginfod;
  core_file::SearchPlaces places{options.executable, options.sysroot, report.debug_directories};
  if (report.debuginfod) places.fetch = std::bind_front(&Debuginfod::fetch_executable, &debuginfod.emplace());
  const core_file::CoreProcess core(options.file, std::move(places));
  std::vector<std::string> debug_places = report.debug_directories;
  if (!options.executable.empty()) {
    if (!symbols::ElfFile::open(options.executable)) {
      throw std::runtime_error(options.executable +
                               " cannot be read as a 64-bit program. Give --executable the file that ran.");
    }
    // It may have the symbols that the installed program was stripped of.
    debug_places.push_back(options.executable);
  }

  snapshot::Snapshotter snapshotter(
      {.debug_directories = debug_places, .source = [&] { return core.open(); }});
  // No process is held up, so no stack is left out for lack of time. No wait has a length to make a stall of.
  const snapshot::Request request{
      .lines = report.lines, .deadline = std::chrono::hours(24), .stall_after = std::chrono::seconds(0)};
  snapshot::DumpContext context;
  bool lacks_pools = false;
  try {
    context.pools = snapshot::recorded_pools(*core.open());
  } catch (const std::runtime_error& error) {
    context.pools.notes = {std::string("Its pools are not shown: ") + error.what() + '.'};
    lacks_pools = true;
  }
  std::vector<std::string> problems;
  context.complete = [&](model::Snapshot& snapshot) {
    if (debuginfod) {
      symbols::resymbolize(snapshot,
                           debuginfod->with_debug_files(std::array{&snapshot}, debug_places, report.lines),
                           report.lines);
    }
    problems = core.complete(snapshot);
    // A cycle through a pool's queue would go unseen.
    if (lacks_pools && snapshot.unchecked.empty()) snapshot.unchecked = "its pools could not be read";
  };
  model::Dump dump = snapshot::take_dump(snapshotter, request, std::move(context));

  // These formats have no place for notes.
  if (report.format == render::Format::jstack || report.format == render::Format::folded) {
    for (const std::string& problem : problems) warn(problem);
  }
  int status = fails_check(dump, report) ? exit_check_failed : exit_success;
  if (report.check && status == exit_success && !dump.snapshot.unchecked.empty()) {
    warn("cannot check all of " + dump.snapshot.process + ": " + dump.snapshot.unchecked + '.');
    status = exit_failure;
  }
  dump = narrowed(std::move(dump), report);
  require_chosen_threads(std::array{render::Samples(&dump, 1)}, report);
  print(render::dump(dump, report.format, output_style(report)));
  return status;
}

}  // namespace threadvitals::agent
