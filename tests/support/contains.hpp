#pragma once

#include <doctest/doctest.h>

#include <string>
#include <string_view>

namespace threadvitals::test {

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace threadvitals::test

/// Shows the whole text if it fails.
#define CHECK_HAS(text, part)                                                                     \
  do {                                                                                            \
    const std::string whole_text(text);                                                           \
    const std::string wanted_part(part);                                                          \
    CHECK_MESSAGE(threadvitals::test::has(whole_text, wanted_part), wanted_part, " is not in:\n", \
                  whole_text);                                                                    \
  } while (false)
