#include "observer/snapshot/core_copies.hpp"

#include <algorithm>
#include <cstddef>

#include "ledger/layout.hpp"

namespace threadvitals::snapshot {

std::optional<std::string> note_on_core_copies(const source::ProcessSource& source,
                                               std::span<const source::Mapping> mappings) {
  const std::string path = std::string("/memfd:") + ledger::memfd_name;
  const auto copies = std::ranges::count_if(mappings, [&](const source::Mapping& mapping) {
    if (mapping.offset != 0 || mapping.path != path) return false;
    // An agent maps the ledgers of the processes that it watches.
    const auto writer = source.read_value<pid_t>(mapping.start + offsetof(ledger::Header, process_id));
    return writer == source.namespace_id(source.pid());
  });
  if (copies < 2) return std::nullopt;
  return "This process has " + std::to_string(copies) +
         " copies of threadvitals' core, and dumps, metrics and findings have the pools of only one. Link "
         "the "
         "program and its plug-ins to the same shared threadvitals::core, in place of core_static.";
}

}  // namespace threadvitals::snapshot
