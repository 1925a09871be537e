#pragma once

#include <set>
#include <span>
#include <string>

#include "observer/model/dump.hpp"
#include "observer/render/text_page.hpp"

namespace threadvitals::render {

/// "orders-1 (4101), orders-2 (4102)". On a page that folds, it is cut short after a line.
std::string thread_list(TextPage& page, const model::Snapshot& snapshot, std::span<const int> ids);

/// Threads with identical stacks together, in the order of the findings and then of the summary, with the
/// idle last. The threads in `awaited` hold up another process, and so do not count as idle.
void write_threads(TextPage& page, const model::Dump& dump, const std::set<int>& awaited = {});

/// Identical stacks added up over several dumps, the most frequent first.
void write_profile(TextPage& page, std::span<const model::Dump> dumps);

}  // namespace threadvitals::render
