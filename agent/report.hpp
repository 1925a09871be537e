// What `dump` and `show` have in common: choosing from a dump, and printing it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observer/render/format.hpp"

namespace threadvitals::agent {

struct ReportOptions {
  render::Format format = render::Format::text;
  std::optional<std::string> pool;
  /// Empty means all.
  std::vector<int> threads;
  bool lines = false;
  std::vector<std::string> debug_directories;
  bool check = false;
};

/// The part of `dump` that was asked for. Throws std::runtime_error if it has no such pool or thread.
model::Dump narrowed(model::Dump dump, const ReportOptions& options);

/// Whether `--check` was given, and the dump has a deadlock, a proven starvation or an abandoned lock.
bool fails_check(const model::Dump& dump, const ReportOptions& options);

/// Colour for a terminal, unless NO_COLOR is set.
render::Style output_style();

/// To standard output. Throws std::system_error if it cannot all be written.
void print(std::string_view text);

/// To standard error, made safe for a terminal.
void warn(std::string_view message);

}  // namespace threadvitals::agent
