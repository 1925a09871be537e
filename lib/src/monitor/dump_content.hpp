#pragma once

#include <memory>
#include <threadvitals/dump.hpp>

#include "observer/model/dump.hpp"

namespace threadvitals::monitor {

/// The public face of a dump.
Dump public_dump(std::shared_ptr<const model::Dump> dump);

}  // namespace threadvitals::monitor
