// The format for people.
#pragma once

#include <span>
#include <string>

#include "observer/render/format.hpp"

namespace threadvitals::render {

std::string text(const model::Dump& dump, Style style);
std::string text(const model::Incident& incident, Style style);

/// Identical stacks added up over several dumps, the most frequent first.
std::string text_profile(std::span<const model::Dump> dumps, Style style);

/// The findings of all and one summary, and then the processes that matter. None of `processes` is empty.
std::string text_of_processes(std::span<const Samples> processes, Style style);

/// A whole machine on one screen: the findings of all its services, and a line for the rest.
std::string text_of_host(std::span<const Samples> processes, Style style);

}  // namespace threadvitals::render
