#include "observer/watch/incidents.hpp"

namespace threadvitals::watch {
namespace {

incident::StorageOptions storage_options(const ObserverOptions& options) {
  return {.dump_directory = anchored(options.dump_directory),
          .max_dumps = options.max_dumps,
          .max_dump_bytes = options.max_dump_bytes,
          .disk_patience = options.disk_patience,
          // A program must not serve the dumps of the others that share its directory.
          .lists_every_name = options.own_ledger.empty(),
          .max_total_bytes = options.max_total_bytes};
}

}  // namespace

Incidents::Incidents(const ObserverOptions& options, base::Log& log)
    : dump_interval_(options.dump_interval),
      log_(log),
      store_(storage_options(options), log),
      notifier_(options.alertmanager, options.dump_interval, log),
      recorder_({.records_incidents = options.max_dumps > 0,
                 .dump_interval = options.dump_interval,
                 .on_incident = options.on_incident,
                 .on_stored = [this](const auto& incident,
                                     const auto& file) { notifier_.add(incident->entry, file); }},
                store_, log) {
  if (options.max_dumps == 0 && !options.alertmanager.receivers.empty())
    log.warning("No incident is recorded, so none is posted to Alertmanager");
}

}  // namespace threadvitals::watch
