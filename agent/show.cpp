#include "show.hpp"

#include <stdexcept>
#include <system_error>

#include "exit_status.hpp"
#include "proc/file.hpp"
#include "render/json.hpp"
#include "snapshot/renaming.hpp"

namespace threadvitals::agent {
namespace {

using Saved = std::variant<model::Dump, model::Incident>;

Saved read_saved(const std::string& file) {
  const auto text = proc::read_file(file == "-" ? "/dev/stdin" : file);
  if (!text) throw std::system_error(errno, std::generic_category(), "cannot read " + file);
  try {
    return render::parse_json(*text);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(file + ": " + error.what());
  }
}

}  // namespace

int show(const ShowOptions& options) {
  const ReportOptions& report = options.report;
  Saved saved = read_saved(options.file);
  auto* incident = std::get_if<model::Incident>(&saved);
  model::Dump& dump = incident != nullptr ? incident->dump : std::get<model::Dump>(saved);

  const bool failed = fails_check(dump, report);
  dump = narrowed(std::move(dump), report);
  if (report.lines || !report.debug_directories.empty()) {
    snapshot::rename_frames(dump.snapshot, report.debug_directories, report.lines);
  }
  print(incident != nullptr ? render::incident(*incident, report.format, output_style())
                            : render::dump(dump, report.format, output_style()));
  return failed ? exit_check_failed : exit_success;
}

}  // namespace threadvitals::agent
