#include "top/top.hpp"

#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "exit_status.hpp"
#include "observer/base/clock.hpp"
#include "observer/base/own_thread.hpp"
#include "observer/model/spelling.hpp"
#include "report.hpp"
#include "top/view.hpp"

namespace threadvitals::agent {
namespace {

using namespace std::chrono_literals;

/// Takes readings on a thread of its own, so that the keys work while a target is slow to read. For the same
/// reason that thread is never waited for: the program ends with this object alive.
class ReadingFeed {
 public:
  ReadingFeed(TargetReader& reader, base::Clock::duration interval) : period_(interval) {
    base::start_own_thread("tv-top", [this, &reader, interval] { run(reader, interval); }).detach();
  }

  /// Gives each reading at most once.
  std::optional<Reading> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(latest_, std::nullopt);
  }

  /// "every 2.0 s", unless the next reading is long overdue.
  std::string status() const {
    const std::lock_guard lock(mutex_);
    const auto text = [](std::chrono::duration<double> time) { return model::duration_text(time.count()); };
    const base::Clock::duration age = base::Clock::now() - latest_time_;
    return age > period_ + 10s ? text(age) + " old" : "every " + text(period_);
  }

 private:
  [[noreturn]] void run(TargetReader& reader, base::Clock::duration interval) {
    base::Clock::duration last_cost{};
    for (auto next = base::Clock::now() + interval;;) {
      std::this_thread::sleep_until(next);
      const auto start = base::Clock::now();
      const std::clock_t cpu_before = std::clock();
      Reading reading;
      try {
        reading = reader.take();
      } catch (const std::exception& error) {
        reading.notices = {error.what()};
      }
      // A tenth of a core at most. One costly reading does not count, since it may have read a new library's
      // names.
      const base::Clock::duration cost = std::chrono::microseconds(std::clock() - cpu_before);
      const base::Clock::duration period =
          std::max(interval, std::min(cost, std::exchange(last_cost, cost)) * 10);
      next = start + period;

      const std::lock_guard lock(mutex_);
      latest_ = std::move(reading);
      latest_time_ = base::Clock::now();
      period_ = period;
    }
  }

  mutable std::mutex mutex_;
  std::optional<Reading> latest_;
  base::Clock::time_point latest_time_ = base::Clock::now();
  base::Clock::duration period_;
};

void interact(const Terminal& terminal, TopView& view, ReadingFeed& feed) {
  std::string status;
  for (std::optional<Key> key = Key::other; key != Key::quit; key = terminal.read_key(100ms)) {
    if (key) view.press(*key);
    std::optional<Reading> reading = view.paused() ? std::nullopt : feed.take();
    if (reading) view.show(std::move(*reading));
    const std::string status_before = std::exchange(status, feed.status());
    if (key || reading || status != status_before) terminal.draw(view.screen(terminal.size(), status));
  }
}

[[noreturn]] void run_until_quit(std::unique_ptr<Terminal> terminal, TopView& view, ReadingFeed& feed) {
  std::string failure;
  try {
    interact(*terminal, view, feed);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  terminal.reset();
  if (!failure.empty()) warn(failure);
  // The feed's thread may be in a reading, so no destructor may run. It has nothing of the target's to undo.
  std::_Exit(failure.empty() ? exit_success : exit_failure);
}

}  // namespace

int top(const TopOptions& options) {
  // For the widths of characters, and for ncurses to write them.
  std::setlocale(LC_CTYPE, "");
  TargetReader reader(options.selection, options.observer);
  Reading first = reader.take();
  if (first.processes.empty())
    throw std::runtime_error(first.notices.empty() ? "no process matches." : first.notices.front());

  const render::Style style = output_style({});
  if (!options.once && ::isatty(STDIN_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 1) {
    if (std::unique_ptr<Terminal> terminal = Terminal::open(style.colour)) {
      TopView view(std::move(first));
      ReadingFeed feed(reader, options.interval);
      run_until_quit(std::move(terminal), view, feed);
    }
    warn(
        "this terminal cannot show a live screen, so here is one reading. Check TERM, or install "
        "ncurses-base.");
  }
  print(plain_overview(first, style.width));
  const auto is_readable = [](const ProcessReading& process) {
    return process.dump->snapshot.stacks_readable;
  };
  return std::ranges::all_of(first.processes, is_readable) ? exit_success : exit_failure;
}

}  // namespace threadvitals::agent
