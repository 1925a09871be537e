#pragma once

#include <string_view>

#include "observer/model/pool.hpp"

namespace threadvitals::base {

/// An age ("5m", "-5m", "now") or an RFC 3339 time ("2026-12-29T16:02:11Z", "2026-12-29 17:02:11.5+01:00").
/// Space around it is ignored. Throws std::invalid_argument, quoting the text and saying what to write.
model::Time parse_moment(std::string_view text, model::Time now);

}  // namespace threadvitals::base
