// The thread groups that `top` lists, and the stacks of one.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "top/lines.hpp"
#include "top/reading.hpp"

namespace threadvitals::agent {

/// It points into the reading that it was made from.
struct TopGroup {
  /// By process id and name, it is found again in the next reading.
  using Key = std::pair<int, std::string>;

  Key key;
  const model::Dump* dump = nullptr;
  std::vector<const model::Thread*> threads;
  double cpu = 0;
  /// Each thread is in one of these.
  std::size_t running = 0;
  std::size_t at_locks = 0;
  std::size_t waiting = 0;
  std::size_t idle = 0;
  bool in_finding = false;
};

/// Those in a finding first, and then the busiest.
std::vector<TopGroup> groups_of(const Reading& reading);

/// The headings, and a line for each group. A longer name than `widest_name` is cut.
Lines group_table(const std::vector<TopGroup>& groups, std::size_t widest_name);

/// The stacks of a group, and of the threads that it waits for, as a dump has them.
Lines group_stacks(const TopGroup& group, bool all);

}  // namespace threadvitals::agent
