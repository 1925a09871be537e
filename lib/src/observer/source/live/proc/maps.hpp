#pragma once

#include <string_view>
#include <vector>

#include "observer/source/mapping.hpp"

namespace threadvitals::proc {

/// In order of address. Passes over lines that it cannot read.
std::vector<source::Mapping> parse_maps(std::string_view text);

}  // namespace threadvitals::proc
