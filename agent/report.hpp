// What `dump` and `show` have in common: choosing from a dump, and printing it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "observer/render/format.hpp"

namespace threadvitals::agent {

/// What `--thread` was given.
struct ThreadChoice {
  std::string text;
  /// 0 unless the text is a number.
  int id = 0;

  /// A name also stands for the threads that have a number after it: "worker" for "worker-3".
  bool matches(int thread_id, const std::string& name) const;
};

struct ReportOptions {
  render::Format format = render::Format::text;
  std::optional<std::string> pool;
  /// Empty means all.
  std::vector<ThreadChoice> threads;
  bool all = false;
  bool lines = false;
  std::vector<std::string> debug_directories;
  bool debuginfod = false;
  bool check = false;
};

/// Throws std::invalid_argument if there is no such format, or it is binary and the output a terminal.
render::Format format_for_output(std::string_view name);

bool is_chosen(int thread_id, const std::string& name, const ReportOptions& options);

/// The part of `dump` that was asked for, which may have no threads. Throws std::runtime_error if it has no
/// such pool.
model::Dump narrowed(model::Dump dump, const ReportOptions& options);

/// Throws std::runtime_error if a thread that was asked for is in none of the processes.
void require_chosen_threads(std::span<const render::Samples> processes, const ReportOptions& options);

/// Whether `--check` was given, and the dump has a deadlock, a proven starvation or an abandoned lock.
bool fails_check(const model::Dump& dump, const ReportOptions& options);

/// A terminal gets lines of its width, and colour unless NO_COLOR is set. Threads that were asked for by name
/// or id are not folded.
render::Style output_style(const ReportOptions& options);

/// To standard output. Throws std::system_error if it cannot all be written.
void print(std::string_view text);

/// To standard error, made safe for a terminal.
void warn(std::string_view message);

}  // namespace threadvitals::agent
