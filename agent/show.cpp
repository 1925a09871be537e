#include "show.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <stdexcept>
#include <system_error>

#include "debuginfod.hpp"
#include "exit_status.hpp"
#include "observer/base/descriptor.hpp"
#include "observer/model/lookup.hpp"
#include "observer/render/json.hpp"
#include "observer/source/core_file/file_kind.hpp"
#include "observer/symbols/resymbolize.hpp"

namespace threadvitals::agent {
namespace {

using Saved = std::variant<model::Dump, model::Incident>;

model::Dump& dump_in(Saved& saved) {
  auto* incident = std::get_if<model::Incident>(&saved);
  return incident != nullptr ? incident->dump : std::get<model::Dump>(saved);
}

/// The log names an incident's readable file, and its JSON lies beside that.
std::string json_file_for(const std::filesystem::path& file) {
  const auto beside = std::filesystem::path(file).replace_extension(".json");
  std::error_code ignored;
  return file.extension() == ".txt" && std::filesystem::exists(beside, ignored) ? beside : file;
}

/// A core file may be huge, so it is refused by its first bytes.
void refuse_other_kinds(const std::string& file, std::string_view start) {
  if (core_file::is_core(start)) {
    throw std::runtime_error(
        file + " is a core file, and `show` is for JSON dumps. Read it with `threadvitals dump --core " +
        (file == "-" ? "FILE" : file) + "`.");
  }
  if (const std::string program(core_file::compressor_of(start)); !program.empty()) {
    throw std::runtime_error(file + " is compressed. Unpack it with `" + program + " -dc " + file +
                             "`. If it is a core file, then read it with `threadvitals dump --core`.");
  }
}

std::string read_text(const std::string& file) {
  const base::Descriptor input(::open(file == "-" ? "/dev/stdin" : file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  // Growing would touch twice the memory. The cap is for a core file, which is refused by its first bytes.
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(file, no_size); !no_size)
    text.reserve(std::min<std::uintmax_t>(size, 1 << 28));
  std::vector<char> piece(65536);
  while (input) {
    const ssize_t size = ::read(input.get(), piece.data(), piece.size());
    if (size == 0) return text;
    if (size < 0) break;
    text.append(piece.data(), static_cast<std::size_t>(size));
    refuse_other_kinds(file, text);
  }
  throw std::system_error(errno, std::generic_category(), "cannot read " + file);
}

std::vector<Saved> read_saved(const std::string& file) {
  const std::string text = read_text(file);
  const std::vector<std::string_view> documents = render::json_documents(text);
  std::vector<Saved> all;
  try {
    for (const std::string_view document : documents) all.push_back(render::parse_json(document));
  } catch (const std::runtime_error& error) {
    const std::string place = all.empty() ? "" : ", document " + std::to_string(all.size() + 1);
    throw std::runtime_error(file + place + ": " + error.what());
  }
  return all;
}

/// A trace or a profile of an incident is made from this, and not from its dump.
void narrow_lead_up(Saved& saved, const ReportOptions& report) {
  auto* incident = std::get_if<model::Incident>(&saved);
  if (incident == nullptr || !incident->lead_up) return;
  model::History& history = *incident->lead_up;
  std::erase_if(history.threads, [&](const model::ThreadHistory& thread) {
    const auto in_pool = [&](const model::Span& span) {
      return history.activities.at(span.activity).pool == report.pool;
    };
    const bool wanted = !report.pool || std::ranges::any_of(thread.spans, in_pool) ||
                        model::thread_with_id(incident->dump.snapshot, thread.id) != nullptr;
    return !wanted || !is_chosen(thread.id, thread.name, report);
  });
}

/// Leaves those that have the pool that was asked for. It is an error if none has.
void narrow(std::vector<Saved>& all, const ReportOptions& report) {
  std::vector<Saved> kept;
  for (Saved& saved : all) {
    try {
      dump_in(saved) = narrowed(std::move(dump_in(saved)), report);
      if (report.pool || !report.threads.empty()) narrow_lead_up(saved, report);
      kept.push_back(std::move(saved));
    } catch (const std::runtime_error&) {
      if (kept.empty() && &saved == &all.back()) throw;
    }
  }
  all = std::move(kept);
}

std::size_t unnamed_frames(std::vector<Saved>& all) {
  std::size_t count = 0;
  for (Saved& saved : all) {
    for (const model::Thread& thread : dump_in(saved).snapshot.threads) {
      count += std::ranges::count_if(thread.frames,
                                     [](const model::Frame& frame) { return frame.function.empty(); });
    }
  }
  return count;
}

/// Presents a history's stacks as the threads of a snapshot, which is what can be named, while it lives.
class LentStacks {
 public:
  explicit LentStacks(model::History& history) : history_(history) {
    history_.process.threads.clear();
    for (model::Stack& stack : history_.stacks)
      history_.process.threads.push_back({.frames = std::move(stack.frames)});
  }
  LentStacks(const LentStacks&) = delete;
  LentStacks& operator=(const LentStacks&) = delete;
  ~LentStacks() {
    for (std::size_t i = 0; i < history_.stacks.size(); ++i)
      history_.stacks[i].frames = std::move(history_.process.threads[i].frames);
    history_.process.threads.clear();
  }

  model::Snapshot& snapshot() { return history_.process; }

 private:
  model::History& history_;
};

void rename(std::vector<Saved>& all, const ReportOptions& report, std::optional<Debuginfod>& debuginfod) {
  const std::size_t unnamed = unnamed_frames(all);
  std::vector<model::Snapshot*> snapshots;
  std::deque<LentStacks> lead_ups;
  for (Saved& saved : all) {
    snapshots.push_back(&dump_in(saved).snapshot);
    auto* incident = std::get_if<model::Incident>(&saved);
    if (incident != nullptr && incident->lead_up)
      snapshots.push_back(&lead_ups.emplace_back(*incident->lead_up).snapshot());
  }
  std::vector<std::string> places = report.debug_directories;
  if (debuginfod) places = debuginfod->with_debug_files(snapshots, std::move(places), report.lines);
  symbols::Resymbolizer names(std::move(places), report.lines);
  for (model::Snapshot* snapshot : snapshots) names.rename(*snapshot);
  if (report.debug_directories.empty() || unnamed == 0 || unnamed_frames(all) < unnamed) return;
  warn(
      "--debug-dir named no frame. A debug file must have its module's build id, which a text dump lists at "
      "its end and `readelf -n FILE` prints.");
}

/// The samples of each process, in the order in which they begin.
class Processes {
 public:
  void add(model::Dump dump) {
    const auto [entry, added] = index_.try_emplace({dump.snapshot.host, dump.snapshot.pid}, dumps_.size());
    if (added) dumps_.emplace_back();
    dumps_[entry->second].push_back(std::move(dump));
  }

  std::vector<render::Samples> samples() const { return {dumps_.begin(), dumps_.end()}; }

 private:
  std::map<std::pair<std::string, int>, std::size_t> index_;
  std::vector<std::vector<model::Dump>> dumps_;
};

void require_threads(std::vector<Saved>& all, const ReportOptions& report) {
  if (report.threads.empty()) return;
  Processes processes;
  for (Saved& saved : all) processes.add(dump_in(saved));
  require_chosen_threads(processes.samples(), report);
}

/// Dumps that follow one another are printed together, as `dump` does. Each incident stands alone.
void print_all(std::vector<Saved>& all, const ReportOptions& report) {
  const render::Format format = report.format;
  if (render::is_one_document(format) && all.size() > 1) {
    Processes processes;
    for (Saved& saved : all) processes.add(std::move(dump_in(saved)));
    return print(render::processes(processes.samples(), format));
  }
  const bool spaced = format == render::Format::text || format == render::Format::jstack;
  for (auto next = all.begin(); next != all.end();) {
    if (next != all.begin() && spaced) print("\n");
    if (const auto* incident = std::get_if<model::Incident>(&*next)) {
      print(render::incident(*incident, format, output_style(report)));
      ++next;
      continue;
    }
    Processes processes;
    for (; next != all.end() && std::holds_alternative<model::Dump>(*next); ++next)
      processes.add(std::move(dump_in(*next)));
    render::write_processes(processes.samples(), format, output_style(report), print);
  }
}

int checked_status(std::vector<Saved>& all, const ReportOptions& report) {
  if (std::ranges::any_of(all, [&](Saved& saved) { return fails_check(dump_in(saved), report); }))
    return exit_check_failed;
  const auto is_checked = [](Saved& saved) { return dump_in(saved).snapshot.unchecked.empty(); };
  if (!report.check || std::ranges::all_of(all, is_checked)) return exit_success;
  warn("cannot check a dump whose threads could not all be read.");
  return exit_failure;
}

}  // namespace

int show(const ShowOptions& options) {
  const ReportOptions& report = options.report;
  std::optional<Debuginfod> debuginfod;
  if (report.debuginfod) debuginfod.emplace();
  std::vector<Saved> all = read_saved(json_file_for(options.file));
  const int status = checked_status(all, report);
  narrow(all, report);
  require_threads(all, report);
  if (report.lines || debuginfod || !report.debug_directories.empty()) rename(all, report, debuginfod);
  print_all(all, report);
  return status;
}

}  // namespace threadvitals::agent
