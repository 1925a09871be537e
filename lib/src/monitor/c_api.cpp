#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include <threadvitals/monitor.h>
#include <threadvitals/detail/c_boundary.hpp>
#include <threadvitals/monitor.hpp>

#include "observer/http/users.hpp"

struct threadvitals_monitor {
  explicit threadvitals_monitor(threadvitals::MonitorOptions options) : monitor(std::move(options)) {}

  const threadvitals::Monitor monitor;
  const std::string error = monitor.error();
};

namespace threadvitals {
namespace {

static_assert(THREADVITALS_LOG_ERROR == static_cast<int>(LogLevel::error));
static_assert(THREADVITALS_DUMP_FOLDED == static_cast<int>(DumpFormat::folded));

struct IncidentForC : threadvitals_incident {
  const Dump* dump;
};

template <class Enum>
Enum enumerator_from_c(int value, Enum last, const char* complaint) {
  if (value < 0 || value > static_cast<int>(last)) throw std::invalid_argument(complaint);
  return static_cast<Enum>(value);
}

MonitorOptions monitor_options_from_c(const threadvitals_monitor_options& given) {
  MonitorOptions options;
  if (given.listen != nullptr) options.listen = given.listen;
  if (given.process != nullptr) options.process = given.process;
  if (given.dump_directory != nullptr) options.dump_directory = given.dump_directory;
  options.dump_interval = std::chrono::ceil<std::chrono::milliseconds>(
      detail::duration_from_c(given.dump_interval_seconds, "dump_interval_seconds"));
  options.max_dumps = given.max_dumps;
  if (given.dump_signal != THREADVITALS_ANY_SIGNAL) options.dump_signal = given.dump_signal;
  if (given.web_config_file != nullptr) options.web_config_file = given.web_config_file;
  options.remote_diagnostics = given.remote_diagnostics != 0;
  if (given.allowed_users != nullptr) options.allowed_users = http::split_user_names(given.allowed_users);
  options.log_level = enumerator_from_c(given.log_level, LogLevel::error,
                                        "threadvitals: log_level is none of the THREADVITALS_LOG_ values");
  if (given.log_sink != nullptr) {
    options.log_sink = [sink = given.log_sink, data = given.user_data](LogLevel level,
                                                                       std::string_view text) {
      sink(static_cast<int>(level), std::string(text).c_str(), data);
    };
  }
  if (given.on_incident != nullptr) {
    options.on_incident = [callback = given.on_incident, data = given.user_data](const Incident& incident) {
      const IncidentForC shown{{incident.id.c_str(), incident.kind.c_str(), incident.process.c_str(),
                                incident.pool.c_str(), incident.summary.c_str(), incident.path.c_str(),
                                std::chrono::duration<double>(incident.time.time_since_epoch()).count()},
                               &incident.dump};
      callback(&shown, data);
    };
  }
  return options;
}

template <class MakeDump>
char* dump_text_for_c(int format, MakeDump make_dump) {
  char* text = nullptr;
  detail::called_from_c([&] {
    const DumpFormat known = enumerator_from_c(
        format, DumpFormat::folded, "threadvitals: format is none of the THREADVITALS_DUMP_ values");
    text = ::strdup(make_dump().to_string(known).c_str());
    if (text == nullptr) throw std::bad_alloc();
  });
  return text;
}

}  // namespace
}  // namespace threadvitals

threadvitals_monitor* threadvitals_monitor_create(const threadvitals_monitor_options* options) {
  threadvitals_monitor* monitor = nullptr;
  threadvitals::detail::called_from_c([&] {
    constexpr auto first_size = offsetof(threadvitals_monitor_options, user_data) + sizeof(void*);
    monitor =
        new threadvitals_monitor(threadvitals::monitor_options_from_c(threadvitals::detail::options_from_c(
            options, THREADVITALS_MONITOR_OPTIONS_INIT, first_size, "THREADVITALS_MONITOR_OPTIONS_INIT")));
  });
  return monitor;
}

void threadvitals_monitor_destroy(threadvitals_monitor* monitor) {
  threadvitals::detail::called_from_c([&] { delete monitor; });
}

int threadvitals_monitor_port(const threadvitals_monitor* monitor) {
  return monitor != nullptr ? monitor->monitor.port() : 0;
}

const char* threadvitals_monitor_error(const threadvitals_monitor* monitor) {
  return monitor != nullptr ? monitor->error.c_str() : "threadvitals: monitor is null";
}

threadvitals_response* threadvitals_monitor_handle(const threadvitals_monitor* monitor, const char* target) {
  threadvitals_response* made = nullptr;
  threadvitals::detail::called_from_c([&] {
    if (monitor == nullptr || target == nullptr)
      throw std::invalid_argument("threadvitals: monitor or target is null");
    const threadvitals::Response response = monitor->monitor.handle(target);
    std::string headers;
    for (const auto& [name, value] : response.headers)
      headers.append(name).append(": ").append(value).append("\r\n");
    void* block =
        std::malloc(sizeof *made + response.content_type.size() + headers.size() + response.body.size() + 3);
    if (block == nullptr) throw std::bad_alloc();
    char* next = static_cast<char*>(block) + sizeof *made;
    const auto copy = [&](const std::string& text) {
      std::memcpy(next, text.c_str(), text.size() + 1);
      return std::exchange(next, next + text.size() + 1);
    };
    made = ::new (block) threadvitals_response{response.status, copy(response.content_type), copy(headers),
                                               copy(response.body), response.body.size()};
  });
  return made;
}

char* threadvitals_dump_threads(int format, int lines) {
  return threadvitals::dump_text_for_c(format,
                                       [&] { return threadvitals::dump_threads({.lines = lines != 0}); });
}

char* threadvitals_incident_dump(const threadvitals_incident* incident, int format) {
  return threadvitals::dump_text_for_c(format, [&] {
    if (incident == nullptr) throw std::invalid_argument("threadvitals: incident is null");
    return *static_cast<const threadvitals::IncidentForC*>(incident)->dump;
  });
}
