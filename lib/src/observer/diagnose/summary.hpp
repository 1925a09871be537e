// What the threads that are in no finding are doing.
#pragma once

#include <vector>

#include "observer/classify/role.hpp"
#include "observer/diagnose/crowds.hpp"
#include "observer/model/dump.hpp"

namespace threadvitals::diagnose {

/// Threads with one role that are in one place, or want one thing.
struct Crowd {
  classify::Role role = classify::Role::unknown;
  Threads threads;
  /// It is what they want that they share, rather than their place.
  bool wants_something = false;
};

/// It points into the dump that it was made from.
struct Summary {
  /// The thread that took the signal which ended the process.
  const model::Thread* crashed = nullptr;
  /// Most telling first.
  std::vector<Crowd> crowds;
  Threads idle;
  /// The threads whose wait in the middle of some work leads to nobody, so that no cycle through them could
  /// be seen.
  std::size_t untraceable = 0;
};

Summary summarise(const model::Dump& dump);

/// The first few of the dump's other processes that have a finding's workers, or its root.
std::vector<const model::Snapshot*> processes_at_fault(const model::Dump& dump);

/// The lower, the sooner it is told. Threads that stopped when the trouble began are likelier to be part of
/// it than those that have slept since the start. One or two that keep waking are most likely timers, and
/// come last.
std::tuple<classify::Role, double> rank_of(const Crowd& crowd);

}  // namespace threadvitals::diagnose
