// The four formats of a dump. All are pure functions, and all give valid UTF-8 with no raw control
// character from the process's names and labels.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "observer/model/incident.hpp"

namespace threadvitals::render {

enum class Format { text, jstack, json, folded };

/// Throws std::invalid_argument, listing the formats, if there is none of that name.
Format format_named(std::string_view name);

/// For a Content-Type header.
std::string_view media_type(Format format);

struct Style {
  /// ANSI colours, in the text format only.
  bool colour = false;
};

std::string dump(const model::Dump& dump, Format format, Style style = {});
std::string incident(const model::Incident& incident, Format format, Style style = {});

/// Several dumps of one process merged, as a profile. `folded` and `text` add up identical stacks,
/// `jstack` gives one dump after another, and `json` one document a line.
std::string samples(std::span<const model::Dump> dumps, Format format, Style style = {});

/// The dump with only that pool, its workers, and the threads that hold what they wait for.
/// Throws std::invalid_argument, listing the pools, if there is none of that name.
model::Dump only_pool(model::Dump dump, std::string_view pool);

}  // namespace threadvitals::render
