#pragma once

#include <span>
#include <string>

#include "observer/model/incident.hpp"
#include "observer/render/text_page.hpp"

namespace threadvitals::render {

/// The episodes of each process, worst first. So are the processes.
std::string history_text(std::span<const model::History> histories, Style style = {});

/// An incident's minute before. If its dump has no threads, also where they were last seen.
void write_lead_up(TextPage& page, const model::Incident& incident);

}  // namespace threadvitals::render
