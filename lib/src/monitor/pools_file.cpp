#include "monitor/pools_file.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <system_error>
#include <threadvitals/detail/standing_settings.hpp>
#include <utility>

#include "monitor/settling_text.hpp"
#include "observer/base/file.hpp"
#include "observer/base/own_thread.hpp"

namespace threadvitals::monitor {
namespace {

constexpr std::chrono::milliseconds time_between_readings{250};
constexpr std::chrono::seconds patience_with_the_file{2};
/// A ConfigMap can hold no more either.
constexpr std::size_t most_file_bytes = std::size_t{1} << 20;

/// Returns an errno value.
int read_pools_file(const std::string& path, std::string& text) {
  const base::Descriptor file = base::open_regular(path);
  if (!file) return errno;
  std::array<char, 4096> bytes{};
  while (text.size() <= most_file_bytes) {
    const ssize_t size = ::read(file.get(), bytes.data(), bytes.size());
    if (size <= 0) return size == 0 ? 0 : errno;
    text.append(bytes.data(), size);
  }
  return EFBIG;
}

std::string why_unread(int error) {
  if (error == EINVAL) return "it is not a regular file";
  if (error == EFBIG) return "it is larger than 1 MiB";
  return std::generic_category().message(error);
}

}  // namespace

struct PoolsFile::State {
  State(std::string given_path, base::Log& given_log, std::shared_ptr<const TableThread> given_host)
      : path(std::move(given_path)), host(std::move(given_host)), log(&given_log) {}

  /// These two return the problem, if there is one.
  std::string apply(const std::string& text) const {
    try {
      host->call_aside("tv-pools", [&] { settings.replace(text, path); });
      return {};
    } catch (const std::exception& error) {
      constexpr std::string_view prefix = "threadvitals: ";
      const std::string_view what = error.what();
      return problem_of(what.substr(what.starts_with(prefix) ? prefix.size() : 0));
    }
  }
  std::string problem_of(std::string_view cause) const {
    return "pools_file " + path + " changes nothing: " + std::string(cause);
  }

  void write_log(base::LogLevel level, const std::string& message) {
    const std::lock_guard lock(mutex);
    if (log != nullptr && !message.empty()) log->write(level, message);
  }

  /// False once it must stop.
  bool pause() {
    std::unique_lock lock(mutex);
    return !changed.wait_for(lock, time_between_readings, [this] { return log == nullptr; });
  }

  void hand_over_first_problem(const std::string& problem) {
    const std::lock_guard lock(mutex);
    if (!is_awaited && log != nullptr && !problem.empty()) log->error(problem);
    first_problem = problem;
    changed.notify_all();
  }

  void follow() {
    std::string text;
    int reported = read_pools_file(path, text);
    if (reported != 0) text.clear();
    if (reported == ENOENT) {
      write_log(base::LogLevel::warning, "pools_file " + path + " does not exist. It applies once it does");
      hand_over_first_problem({});
    } else {
      hand_over_first_problem(reported == 0 ? apply(text) : problem_of(why_unread(reported)));
    }

    SettlingText settling(text);
    for (int last = reported; pause();) try {
        text.clear();
        const int error = read_pools_file(path, text);
        // An editor leaves no file for a moment, so one failure alone is not logged.
        const bool is_lasting = std::exchange(last, error) == error;
        if (is_lasting && std::exchange(reported, error) != error && error != 0)
          write_log(base::LogLevel::warning, problem_of(why_unread(error)));
        if (error == 0 && settling.settles(text)) write_log(base::LogLevel::error, apply(text));
        settings.warn_of_missing_pools();
      } catch (const std::bad_alloc&) {
        // The next reading may do better.
      }
  }

  const std::string path;
  const std::shared_ptr<const TableThread> host;
  const detail::StandingSettings settings;

  /// Guards what follows.
  std::mutex mutex;
  std::condition_variable changed;
  /// Null once the `PoolsFile` is being destroyed.
  base::Log* log;
  bool is_awaited = true;
  std::optional<std::string> first_problem;
  bool has_ended = false;
};

PoolsFile::PoolsFile(const std::filesystem::path& path, base::Log& log,
                     std::shared_ptr<const TableThread> host)
    : state_(std::make_shared<State>(path, log, std::move(host))) {
  const std::string too_slow =
      "pools_file " + state_->path + " is slow to read. It applies once it has been read";
  thread_ = base::start_own_thread("tv-pools", [state = state_] {
    state->follow();
    const std::lock_guard lock(state->mutex);
    state->has_ended = true;
    state->changed.notify_all();
  });
  std::unique_lock lock(state_->mutex);
  if (state_->changed.wait_for(lock, patience_with_the_file,
                               [this] { return state_->first_problem.has_value(); })) {
    first_problem_ = std::move(state_->first_problem).value_or("");
  } else {
    log.warning(too_slow);
  }
  state_->is_awaited = false;
}

PoolsFile::~PoolsFile() {
  state_->settings.withdraw();
  std::unique_lock lock(state_->mutex);
  state_->log = nullptr;
  state_->changed.notify_all();
  const bool has_ended =
      state_->changed.wait_for(lock, patience_with_the_file, [this] { return state_->has_ended; });
  lock.unlock();
  has_ended ? thread_.join() : thread_.detach();
}

}  // namespace threadvitals::monitor
