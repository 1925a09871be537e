// Any text as a stored incident or dump, taken the way that the store and `threadvitals show` take it.

#include <optional>
#include <stdexcept>

#include "fuzz/harness.hpp"
#include "observer/render/format.hpp"
#include "observer/render/json.hpp"

namespace threadvitals::fuzz {
namespace {

using Saved = std::variant<model::Dump, model::Incident>;

std::string shown(const Saved& saved, render::Format format) {
  const auto* incident = std::get_if<model::Incident>(&saved);
  return incident != nullptr ? render::incident(*incident, format)
                             : render::dump(std::get<model::Dump>(saved), format);
}

}  // namespace

void incident(std::string_view input) {
  std::string pieces;
  for (const std::string_view document : render::json_documents(input)) pieces += document;
  require(pieces == input, "no byte is lost between documents");

  std::optional<Saved> saved;
  try {
    saved = render::parse_json(input);
  } catch (const std::runtime_error& error) {
    require(!has_control_character(error.what()), "a refusal can be printed");
    return;
  }
  // From here on, an exception is a finding.
  using render::Format;
  for (const Format format : {Format::text, Format::jstack, Format::folded}) {
    require(!has_control_character(shown(*saved, format)), "a dump can be printed");
  }
  require(!has_control_character(shown(*saved, Format::trace)), "a trace can be printed");
  require(shown(*saved, Format::pprof).starts_with("\x1f\x8b"), "a profile is gzipped");
  const std::string json = shown(*saved, Format::json);
  require(!has_control_character(json), "JSON can be printed");
  require(render::parse_json(json).index() == saved->index(), "what was written is read back");

  if (const auto* incident = std::get_if<model::Incident>(&*saved)) {
    require(render::parse_incident_entry(input).id == incident->entry.id, "the list shows the same incident");
    for (const model::Pool& pool : incident->dump.snapshot.pools)
      render::only_pool(incident->dump, pool.name);
  }
}

}  // namespace threadvitals::fuzz
