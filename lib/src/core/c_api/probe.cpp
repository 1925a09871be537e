#include <threadvitals/detail/c_boundary.hpp>
#include <threadvitals/detail/probe_link.hpp>

#include "core/c_api/handle.hpp"

threadvitals_probe* threadvitals_probe_create(const threadvitals_probe_options* options) {
  namespace detail = threadvitals::detail;
  threadvitals_probe* probe = nullptr;
  detail::called_from_c([&] {
    constexpr auto first_size =
        offsetof(threadvitals_probe_options, exhausted_after_seconds) + sizeof(double);
    const auto given = detail::options_from_c(options, THREADVITALS_PROBE_OPTIONS_INIT, first_size,
                                              "THREADVITALS_PROBE_OPTIONS_INIT");
    probe = new threadvitals_probe(
        {.name = given.name != nullptr ? given.name : "pool",
         .max_threads = given.max_threads,
         .queue_capacity = given.queue_capacity,
         .stuck_after = detail::duration_from_c(given.stuck_after_seconds, "stuck_after_seconds"),
         .exhausted_after =
             detail::duration_from_c(given.exhausted_after_seconds, "exhausted_after_seconds")});
  });
  return probe;
}

void threadvitals_probe_destroy(threadvitals_probe* probe) { delete probe; }

void threadvitals_probe_rejected(threadvitals_probe* probe) {
  if (probe != nullptr) probe->rejected();
}

void threadvitals_probe_set_queued(threadvitals_probe* probe, size_t tasks) {
  if (probe != nullptr) probe->set_queued(tasks);
}

void threadvitals_probe_set_threads(threadvitals_probe* probe, size_t threads) {
  if (probe != nullptr) probe->set_threads(threads);
}

void threadvitals_probe_worker_died(threadvitals_probe* probe, const char* label) {
  if (probe != nullptr) probe->worker_died(label != nullptr ? label : "");
}

void threadvitals_probe_set_max_threads(threadvitals_probe* probe, size_t threads) {
  if (probe != nullptr) probe->set_max_threads(threads);
}

int threadvitals_probe_stats(const threadvitals_probe* probe, threadvitals_pool_stats* stats, size_t size) {
  const auto fill = [&] {
    if (stats == nullptr) throw std::invalid_argument("threadvitals: stats is null");
    std::memset(stats, 0, size);
    if (probe == nullptr) throw std::invalid_argument("threadvitals: probe is null");
    const threadvitals::PoolStats now = probe->stats();
    const threadvitals_pool_stats all{.threads = now.threads,
                                      .active = now.active,
                                      .largest = now.largest,
                                      .max_threads = now.max_threads,
                                      .queued = now.queued,
                                      .submitted = now.submitted,
                                      .completed = now.completed,
                                      .failed = now.failed,
                                      .dropped = now.dropped,
                                      .rejected = now.rejected,
                                      .worker_deaths = now.worker_deaths,
                                      .worker_replacements = now.worker_replacements};
    std::memcpy(stats, &all, std::min(size, sizeof all));
  };
  return threadvitals::detail::called_from_c(fill) ? 0 : -1;
}

void threadvitals_worker_join(threadvitals_probe* probe) {
  if (probe != nullptr) threadvitals::detail::ProbeLink(*probe).join();
}

void threadvitals_worker_leave(threadvitals_probe* probe) {
  if (probe != nullptr) threadvitals::detail::ProbeLink(*probe).leave();
}

void threadvitals_allow_agent(void) { threadvitals::allow_agent(); }
