// The formats of a dump. All are pure functions, and all but `pprof` give valid UTF-8 with no raw control
// character from the process's names and labels.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "observer/model/incident.hpp"

namespace threadvitals::render {

enum class Format { text, jstack, json, folded, pprof, trace };

/// Throws std::invalid_argument, listing the formats, if there is none of that name.
Format format_named(std::string_view name);

/// For a Content-Type header.
std::string_view media_type(Format format);

/// Whether its output is a single document for a tool, after which nothing may follow.
inline bool is_one_document(Format format) { return format == Format::pprof || format == Format::trace; }

/// Only the text format has a style.
struct Style {
  /// ANSI colours.
  bool colour = false;
  /// Every process, thread and frame, with nothing folded.
  bool all = false;
  /// Sentences are wrapped to this many characters; 0 leaves each on one line.
  std::size_t width = 0;
};

/// The dumps of one process, oldest first.
using Samples = std::span<const model::Dump>;

/// False if the dumps were narrowed to threads that the process does not have.
bool has_threads(Samples samples);

/// From one dump to the next; 0 if there are fewer than two.
double mean_interval_seconds(Samples samples);

std::string dump(const model::Dump& dump, Format format, Style style = {});
/// As `pprof` and `trace`, an incident is the minute before it, if it has that.
std::string incident(const model::Incident& incident, Format format, Style style = {});

/// Several dumps of one process merged, as a profile. `folded` and `text` add up identical stacks,
/// `jstack` gives one dump after another, and `json` one document a line.
std::string samples(std::span<const model::Dump> dumps, Format format, Style style = {});

/// Any number of processes, each with at least one dump. `text` opens with what they say together. `pprof`
/// and `trace` merge them. The other formats give one after another, without those that have no threads.
std::string processes(std::span<const Samples> each, Format format, Style style = {});

/// The same into a sink. `json` and `trace`, which are the longest, go there piece by piece.
void write_processes(std::span<const Samples> each, Format format, Style style,
                     const std::function<void(std::string_view)>& sink);

/// The dump with only the threads that are `wanted`. It keeps all its findings, and the names of the threads
/// that those wait for.
model::Dump only_threads(model::Dump dump, const std::function<bool(const model::Thread&)>& wanted);

/// The dump with only that pool, its workers, and the threads that hold what they wait for.
/// Throws std::invalid_argument, listing the pools, if there is none of that name.
model::Dump only_pool(model::Dump dump, std::string_view pool);

}  // namespace threadvitals::render
