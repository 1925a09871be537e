// Any bytes as a function's machine code: two bytes for the place that is asked about, two for the length of
// the hot part, and then the code. What lies past that length is the cold part.

#include "fuzz/harness.hpp"
#include "observer/unwind/frame_depth.hpp"
#include "observer/unwind/x86_64/instruction.hpp"

namespace threadvitals::fuzz {

void prologue(std::string_view input) {
  constexpr std::uint64_t entry = 0x1000;
  const auto place = take<std::uint16_t>(input);
  const auto hot_size = take<std::uint16_t>(input);
  const auto code = std::as_bytes(std::span(input));

  if (const auto first = unwind::decode_instruction(code)) {
    require(first->length > 0 && first->length <= std::ssize(code), "an instruction lies inside the code");
  }
  if (const auto last = unwind::call_ending(code)) require(last->is_call(), "a call is a call");

  const auto hot = code.first(std::min<std::size_t>(hot_size, code.size()));
  std::vector<unwind::Code> parts{{entry, {hot.begin(), hot.end()}}};
  if (hot.size() < code.size()) parts.push_back({entry + hot.size(), {code.begin() + hot_size, code.end()}});
  const auto depths = unwind::frame_depths(parts, entry + place);
  require(depths.size() <= 128, "there are few depths to try");
  require(std::is_sorted(depths.begin(), depths.end()) && (depths.empty() || depths.front() >= 0),
          "a frame pointer lies above the stack pointer");
}

}  // namespace threadvitals::fuzz
