#include "observer/watch/ledger_finder.hpp"

#include <algorithm>

#include "observer/base/file.hpp"

namespace threadvitals::watch {
namespace {

base::Descriptor open_maps(pid_t pid) {
  return base::Descriptor(::open(base::path_of(pid, "maps").c_str(), O_RDONLY | O_CLOEXEC));
}

/// 1 while the address space lives, 0 once it has gone, and -1 once the process has.
ssize_t first_byte_of(const base::Descriptor& maps) {
  char byte = 0;
  return ::pread(maps.get(), &byte, 1, 0);
}

}  // namespace

void LedgerFinder::look(base::Clock::time_point now) {
  using namespace std::chrono_literals;
  // A program makes its pools as it starts, or never.
  pause_ = std::clamp<base::Clock::duration>(pause_ * 3 / 2, 10ms, 1s);
  due_ = now + (is_eager() ? pause_ : 500ms);
  const auto cpu_time = process_.cpu_time();
  if (cpu_time && cpu_time == cpu_time_) return;

  const base::CpuStopwatch stopwatch;
  // Opened first: after an exec between the two, a good ledger is found twice, never a stale one kept.
  maps_ = open_maps(process_.pid());
  const bool could_look = maps_ || !base::ran_short();
  try {
    process_.set_ledger(snapshot::PoolSource::of_process(process_.pid()));
    problem_.clear();
  } catch (const std::runtime_error& error) {
    problem_ = error.what();
  }
  if (process_.ledger()) return;
  maps_.reset();
  if (could_look) cpu_time_ = cpu_time;
  // One with many mappings is dear to search.
  if (!is_eager()) due_ += std::min<base::Clock::duration>(stopwatch.elapsed() * 1000, 30s);
}

void LedgerFinder::check_for_exec(base::Clock::time_point now) {
  // A process that is dying has no address space either, and its ledger is still wanted.
  if (!maps_ || first_byte_of(maps_) != 0 || first_byte_of(open_maps(process_.pid())) != 1) return;
  process_.set_ledger(nullptr);
  pause_ = {};
  look(now);
}

}  // namespace threadvitals::watch
