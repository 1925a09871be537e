// The only file that sees spdlog and fmt. Both are compiled in from their headers and hidden, and the
// logger is in no registry, so a host with its own copy of either meets nothing of ours.
#include "observer/base/log.hpp"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <atomic>
#include <stdexcept>

#include "observer/base/json_writer.hpp"
#include "observer/base/printable.hpp"
#include "observer/base/serial_queue.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::base {
namespace {

constexpr std::size_t most_queued_lines = 1024;
constexpr std::size_t longest_message = 8192;

/// spdlog's own time flags call gmtime_r, whose lock a fork could leave held in the host's child.
class TimeFlag final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm&, spdlog::memory_buf_t& into) override {
    const std::string time = model::time_text(message.time);
    into.append(time.data(), time.data() + time.size());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<TimeFlag>(); }
};

/// Goes round stdio: a hung host may hold the lock of `stderr`, and one that uses wide streams loses them
/// once bytes have been written to it.
class StandardErrorSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    for (std::string_view rest(line.data(), line.size()); !rest.empty();) {
      const ssize_t written = TEMP_FAILURE_RETRY(::write(STDERR_FILENO, rest.data(), rest.size()));
      if (written <= 0) return;
      rest.remove_prefix(written);
    }
  }
  void flush_() override {}
};

}  // namespace

/// Where lines end up. Only the queue's thread uses it, and may outlive the log to do so.
class LogOutlet {
 public:
  explicit LogOutlet(LogOptions options)
      : options_(std::move(options)), logger_("threadvitals", std::make_shared<StandardErrorSink>()) {
    auto formatter = std::make_unique<spdlog::pattern_formatter>();
    formatter->add_flag<TimeFlag>('*').set_pattern(options_.format == LogFormat::json ? "%v"
                                                                                      : "%* %l %n: %v");
    logger_.set_formatter(std::move(formatter));
    logger_.set_level(spdlog::level::debug);
    // The default handler prints the failure, with the local time.
    logger_.set_error_handler([this](const std::string&) { ++dropped; });
  }

  void write(model::Time time, LogLevel level, const std::string& message, Log::Fields fields) {
    constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                spdlog::level::err};
    constexpr std::array names{"debug", "info", "warning", "error"};
    const auto index = static_cast<std::size_t>(level);
    std::string line = printable(message);
    if (options_.sink) return options_.sink(level, line);
    if (options_.format == LogFormat::json) {
      fields.insert(fields.begin(),
                    {{"time", model::time_text(time)}, {"level", names.at(index)}, {"msg", line}});
      JsonWriter json;
      json.object_of(fields);
      line = json.finish();
    }
    logger_.log(time, {}, levels.at(index), line);
  }

  std::atomic<std::uint64_t> dropped{0};

 private:
  LogOptions options_;
  spdlog::logger logger_;
};

LogLevel log_level_named(std::string_view name) {
  if (name == "debug") return LogLevel::debug;
  if (name == "info") return LogLevel::info;
  if (name == "warn" || name == "warning") return LogLevel::warning;
  if (name == "error") return LogLevel::error;
  throw std::invalid_argument("there is no log level '" + printable(name) +
                              "': choose debug, info, warn or error");
}

LogFormat log_format_named(std::string_view name) {
  if (name == "text" || name == "logfmt") return LogFormat::text;
  if (name == "json") return LogFormat::json;
  throw std::invalid_argument("there is no log format '" + printable(name) + "': choose text or json");
}

struct Log::State {
  explicit State(LogOptions options)
      : level(options.level),
        outlet(std::make_shared<LogOutlet>(options)),
        queue({.thread_name = "tv-log",
               .capacity = most_queued_lines,
               .resident = !options.starter,
               .patience = std::chrono::seconds(2),
               .starter = std::move(options.starter)}) {}

  LogLevel level;
  std::shared_ptr<LogOutlet> outlet;
  SerialQueue queue;
};

Log::Log(LogOptions options) : state_(std::make_unique<State>(std::move(options))) {}

Log::~Log() = default;

void Log::write(LogLevel level, std::string_view message, Fields fields,
                SerialQueue::Priority priority) noexcept {
  if (level < state_->level) return;
  try {
    const auto job = [outlet = state_->outlet, time = std::chrono::system_clock::now(), level,
                      text = std::string(message.substr(0, longest_message)), fields = std::move(fields)] {
      if (const std::uint64_t dropped = outlet->dropped.exchange(0); dropped != 0) {
        outlet->write(time, LogLevel::warning,
                      "The log fell behind, and dropped " + model::count_text(dropped, "line"), {});
      }
      outlet->write(time, level, text, fields);
    };
    if (!state_->queue.post(job, priority)) ++state_->outlet->dropped;
  } catch (const std::exception&) {
    ++state_->outlet->dropped;
  }
}

}  // namespace threadvitals::base
