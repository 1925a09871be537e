#include <threadvitals/detail/observation.hpp>

#include "ledger/region.hpp"

namespace threadvitals::detail {

std::span<const std::byte> ledger_memory() {
  return std::as_bytes(std::span(&ledger::Region::instance().layout(), 1));
}

}  // namespace threadvitals::detail
