#include "monitor/settings.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <threadvitals/detail/parameters.hpp>

#include "observer/base/duration.hpp"
#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/base/log.hpp"
#include "observer/http/alertmanager.hpp"
#include "observer/http/users.hpp"
#include "observer/notify/alert.hpp"
#include "observer/render/printable.hpp"
#include "plain_text.hpp"

namespace threadvitals {
namespace {

[[noreturn]] void refuse_value(std::string_view text, const char* wanted) {
  throw std::invalid_argument('\'' + render::printable(text) + "' is not " + wanted);
}

bool truth_of(std::string_view text) {
  const std::string word = lowercase(text);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  refuse_value(text, "true or false");
}

std::size_t count_of(std::string_view text) {
  const auto count = base::to_number<std::size_t>(text);
  if (!count) refuse_value(text, "a whole number of 0 or more");
  return *count;
}

bool is_usable_signal(int signal) {
  return signal == 0 || signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGURG || signal == SIGPROF ||
         (signal >= SIGRTMIN && signal <= SIGRTMAX);
}

constexpr const char* usable_signals = "0, a real-time signal, SIGUSR1, SIGUSR2, SIGURG or SIGPROF";

/// "0", "40", "SIGUSR2", "RTMIN+3".
int signal_of(std::string_view text) {
  const std::string word = lowercase(text);
  std::string_view name = word;
  if (name.starts_with("sig")) name.remove_prefix(3);
  int signal = base::to_number<int>(name).value_or(-1);
  for (const auto& [known, number] : {std::pair("usr1", SIGUSR1),
                                      {"usr2", SIGUSR2},
                                      {"urg", SIGURG},
                                      {"prof", SIGPROF},
                                      {"rtmin", SIGRTMIN},
                                      {"rtmax", SIGRTMAX}}) {
    if (name == known) signal = number;
  }
  if (const auto offset = base::to_number<std::uint8_t>(name.substr(std::min<std::size_t>(6, name.size())))) {
    if (name.starts_with("rtmin+")) signal = SIGRTMIN + *offset;
    if (name.starts_with("rtmax-")) signal = SIGRTMAX - *offset;
  }
  if (!is_usable_signal(signal)) refuse_value(text, usable_signals);
  return signal;
}

std::string checked_url(std::string_view text) {
  if (!text.empty()) http::alertmanagers_at(text);
  return std::string(text);
}

std::string checked_labels(std::string_view text) {
  notify::parse_labels(text);
  return std::string(text);
}

void check_field(const std::string& name, std::string_view text, std::string (*check)(std::string_view)) try {
  check(text);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(name + ": " + error.what());
}

std::string executable_name() {
  std::string path = base::read_link("/proc/self/exe").value_or(program_invocation_name);
  constexpr std::string_view deleted = " (deleted)";
  if (path.ends_with(deleted)) path.resize(path.size() - deleted.size());
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

monitor::Settings monitor::settle(MonitorOptions options) {
  if (options.dump_interval.count() < 0) throw std::invalid_argument("dump_interval must not be negative");
  if (options.stall_after.count() < 0) throw std::invalid_argument("stall_after must not be negative");
  if (options.exhausted_after.count() < 0)
    throw std::invalid_argument("exhausted_after must not be negative");
  if (options.history.count() < 0) throw std::invalid_argument("history must not be negative");
  if (options.dump_signal && !is_usable_signal(*options.dump_signal)) {
    throw std::invalid_argument(std::string("dump_signal must be ") + usable_signals);
  }
  check_field("alertmanager_url", options.alertmanager_url, checked_url);
  check_field("alertmanager_labels", options.alertmanager_labels, checked_labels);
  // Anything longer would overflow a clock, and means the same.
  options.dump_interval = std::min<std::chrono::milliseconds>(options.dump_interval, std::chrono::years(100));
  options.stall_after = std::min<std::chrono::milliseconds>(options.stall_after, std::chrono::years(100));
  options.exhausted_after =
      std::min<std::chrono::milliseconds>(options.exhausted_after, std::chrono::years(100));
  options.history = std::min<std::chrono::milliseconds>(options.history, std::chrono::years(100));

  Settings settings;
  // A set-user-id program must not take a directory or an address from whoever runs it.
  const auto take = [&](const char* variable, auto& field, auto convert) {
    const char* value = ::secure_getenv(variable);
    if (value == nullptr || trimmed(value).empty()) return;
    try {
      field = convert(trimmed(value));
    } catch (const std::invalid_argument& error) {
      settings.problems.push_back(std::string(variable) + " is ignored: " + error.what());
    }
  };
  const auto as_text = [](std::string_view text) { return std::string(text); };
  const auto level_of = [](std::string_view text) {
    return static_cast<LogLevel>(base::log_level_named(lowercase(text)));
  };
  take("THREADVITALS_DISABLE", settings.disabled, truth_of);
  take("THREADVITALS_PROCESS", options.process, as_text);
  take("THREADVITALS_DUMP_DIRECTORY", options.dump_directory, as_text);
  take("THREADVITALS_DUMP_INTERVAL", options.dump_interval, base::parse_duration);
  take("THREADVITALS_STALL_AFTER", options.stall_after, base::parse_duration);
  take("THREADVITALS_EXHAUSTED_AFTER", options.exhausted_after, base::parse_duration);
  take("THREADVITALS_HISTORY", options.history, base::parse_duration);
  take("THREADVITALS_MAX_DUMPS", options.max_dumps, count_of);
  take("THREADVITALS_DUMP_SIGNAL", options.dump_signal, signal_of);
  take("THREADVITALS_WEB_CONFIG_FILE", options.web_config_file, as_text);
  take("THREADVITALS_REMOTE_DIAGNOSTICS", options.remote_diagnostics, truth_of);
  take("THREADVITALS_ALLOWED_USERS", options.allowed_users, http::split_user_names);
  take("THREADVITALS_POOLS_FILE", options.pools_file, as_text);
  take("THREADVITALS_ALERTMANAGER_URL", options.alertmanager_url, checked_url);
  take("THREADVITALS_ALERTMANAGER_LABELS", options.alertmanager_labels, checked_labels);
  take("THREADVITALS_LOG_LEVEL", options.log_level, level_of);
  // The one variable that means something when it is empty.
  if (const char* listen = ::secure_getenv("THREADVITALS_LISTEN")) {
    options.listen = listen;
    settings.listen_is_from_environment = true;
  }
  options.listen = std::string(trimmed(options.listen));
  if (options.process.empty()) options.process = executable_name();
  settings.options = std::move(options);
  return settings;
}

MonitorOptions MonitorOptions::parse(std::string_view parameters) {
  const detail::Parameters found = detail::read_parameters(parameters, {"dump.directory", "dump.enable"});
  MonitorOptions options;
  if (const auto directory = found.find("dump.directory"); directory != found.end()) {
    options.dump_directory = directory->second.value;
  }
  if (const auto enable = found.find("dump.enable"); enable != found.end() && !enable->second.value.empty()) {
    try {
      if (!truth_of(enable->second.value)) options.max_dumps = 0;
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument("threadvitals: line " + std::to_string(enable->second.line) +
                                  ": dump.enable: " + error.what());
    }
  }
  return options;
}

}  // namespace threadvitals
