#pragma once

#include <string>

namespace threadvitals::symbols {

/// A place in a function.
struct Location {
  std::string function;
  std::string file;
  int line = 0;
};

}  // namespace threadvitals::symbols
