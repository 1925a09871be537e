// Every format passes the process's names and labels through one of these.
#pragma once

#include "observer/base/printable.hpp"

namespace threadvitals::render {

using base::printable;
using base::valid_utf8;

}  // namespace threadvitals::render
