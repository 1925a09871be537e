#pragma once

#include <functional>

#include "observer/render/history_text.hpp"
#include "observer/watch/sampler.hpp"
#include "observer/watch/scanner.hpp"

namespace threadvitals::test {

/// The watch loop's scanner and sampler, on a clock that moves only when it is told to.
struct SteppedWatch {
  /// By default the sampler's share of a CPU never runs out, however slow the machine is.
  explicit SteppedWatch(pid_t pid, const watch::ObserverOptions& options = {}, double cpu_share = 1000)
      : process(std::make_shared<incident::ProcessRecord>("watched", std::chrono::seconds(0)), pid, options,
                watch::group_namer({})),
        sampler(process, cpu_share) {}

  /// Takes a sample now, and again each second until that many have passed.
  void pass(
      int seconds, const std::function<void()>& before_each = [] {}) {
    for (int i = 0; i < seconds; ++i) {
      before_each();
      // The scanner paces its sweeps by what they cost, so on its own clock they are far apart.
      scanner.scan({}, scan_time += std::chrono::seconds(8));
      sampler.sample(scanner.tracker(), scanner.has_swept(), now.steady);
      now.steady += std::chrono::seconds(1);
      now.wall += std::chrono::seconds(1);
    }
  }

  model::History read(const history::Query& query = {}) const { return process.history().read(query, now); }
  std::string text(const history::Query& query = {}) const {
    return render::history_text(std::vector{read(query)});
  }

  history::Now now{.wall = std::chrono::sys_days(std::chrono::year(2026) / 12 / 25) + std::chrono::hours(16)};
  base::Clock::time_point scan_time = now.steady;
  watch::Process process;
  watch::Scanner scanner{process};
  watch::Sampler sampler;
};

}  // namespace threadvitals::test
