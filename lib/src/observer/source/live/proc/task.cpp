#include "observer/source/live/proc/task.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "observer/base/fields.hpp"

namespace threadvitals::proc {
namespace {

template <class Number>
bool take_number(std::string_view& text, Number& into, int base = 10) {
  const auto number = base::to_number<Number>(base::take_word(text), base);
  if (number) into = *number;
  return number.has_value();
}

void skip_words(std::string_view& text, int count) {
  while (count-- > 0) base::take_word(text);
}

}  // namespace

std::optional<Stat> parse_stat(std::string_view text) {
  // The name may itself hold spaces, parentheses and newlines.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  Stat stat;
  stat.name = text.substr(open + 1, close - open - 1);
  text.remove_prefix(close + 1);

  // The fields are numbered in proc(5).
  const std::string_view state = base::take_word(text);  // 3
  if (state.size() != 1 || !take_number(text, stat.parent)) return std::nullopt;
  stat.state = state.front();
  skip_words(text, 4);
  unsigned flags = 0;
  if (!take_number(text, flags)) return std::nullopt;  // 9
  constexpr unsigned pf_kthread = 0x00200000;
  constexpr unsigned pf_forknoexec = 0x00000040;
  stat.kernel_thread = (flags & pf_kthread) != 0;
  stat.forked = (flags & pf_forknoexec) != 0;
  skip_words(text, 4);
  if (!take_number(text, stat.user_ticks) || !take_number(text, stat.system_ticks)) return std::nullopt;
  skip_words(text, 4);
  if (!take_number(text, stat.threads)) return std::nullopt;  // 20
  skip_words(text, 1);
  if (!take_number(text, stat.start_ticks)) return std::nullopt;
  skip_words(text, 15);
  take_number(text, stat.exit_signal);  // 38
  take_number(text, stat.processor);    // 39
  skip_words(text, 12);
  take_number(text, stat.exit_status);  // 52
  return stat;
}

std::optional<Status> parse_status(std::string_view text) {
  Status status;
  while (!text.empty()) {
    std::string_view line = base::take_until(text, '\n');
    const std::string_view key = base::take_until(line, ':');
    if (key == "Tgid") {
      take_number(line, status.process);
    } else if (key == "Pid") {
      take_number(line, status.namespace_id);
    } else if (key == "NSpid") {
      for (int depth = 1; take_number(line, status.namespace_id); ++depth) status.namespace_depth = depth;
    } else if (key == "TracerPid") {
      take_number(line, status.tracer);
    } else if (key == "Seccomp") {
      status.filtered = base::take_word(line) != "0";
    } else if (key == "FDSize") {
      take_number(line, status.descriptor_slots);
    } else if (key == "Uid") {
      skip_words(line, 1);
      take_number(line, status.uid);
    } else if (key == "Gid") {
      skip_words(line, 1);
      take_number(line, status.gid);
    } else if (key == "SigPnd") {
      take_number(line, status.pending_signals, 16);
    } else if (key == "SigBlk") {
      take_number(line, status.blocked_signals, 16);
    } else if (key == "SigCgt") {
      take_number(line, status.handled_signals, 16);
    } else if (key == "voluntary_ctxt_switches") {
      take_number(line, status.voluntary_switches);
    } else if (key == "nonvoluntary_ctxt_switches") {
      take_number(line, status.involuntary_switches);
    }
  }
  if (status.process == 0 || status.namespace_id == 0) return std::nullopt;
  return status;
}

std::optional<Sched> parse_sched(std::string_view text) {
  // The first line has the thread's name, which may hold anything but is too short to hold a key.
  const auto value_of = [&](std::string_view key) -> std::string_view {
    const std::size_t at = text.find(key);
    if (at == std::string_view::npos) return {};
    text.remove_prefix(at);
    base::take_until(text, ':');
    return base::take_word(text);
  };
  std::string_view last_ran = value_of("\nse.exec_start    ");
  const auto milliseconds = base::to_number<std::uint64_t>(base::take_until(last_ran, '.'));
  const auto nanoseconds = base::to_number<std::uint64_t>(last_ran);
  if (!milliseconds || !nanoseconds) return std::nullopt;
  Sched sched{
      .last_ran_seconds = static_cast<double>(*milliseconds) / 1e3 + static_cast<double>(*nanoseconds) / 1e9,
      .voluntary_switches = base::to_number<std::uint64_t>(value_of("\nnr_voluntary_switches"))};
  if (const auto utilization = base::to_number<unsigned>(value_of("\nse.avg.util_avg"))) {
    sched.utilization = std::min(*utilization / 1024.0, 1.0);
  }
  sched.averaged_seconds =
      static_cast<double>(base::to_number<std::uint64_t>(value_of("\nse.avg.last_update_time")).value_or(0)) /
      1e9;
  return sched;
}

std::optional<source::RunCounts> parse_schedstat(std::string_view text) {
  source::RunCounts counts;
  if (take_number(text, counts.cpu_nanoseconds) && take_number(text, counts.runqueue_wait_nanoseconds) &&
      take_number(text, counts.run_count)) {
    return counts;
  }
  return std::nullopt;
}

std::optional<source::SystemCall> parse_system_call(std::string_view text) {
  if (text.starts_with("running")) return source::SystemCall{.running = true};
  source::SystemCall call;
  if (!take_number(text, call.number)) return std::nullopt;
  if (call.number >= 0) {
    for (std::uint64_t& argument : call.arguments) {
      if (!take_number(text, argument, 16)) return std::nullopt;
    }
  }
  if (take_number(text, call.stack_pointer, 16) && take_number(text, call.program_counter, 16)) return call;
  return std::nullopt;
}

std::uint64_t parse_timer_signals(std::string_view text) {
  std::uint64_t signals = 0;
  unsigned signal = 0;
  while (!text.empty()) {
    std::string_view line = base::take_until(text, '\n');
    const std::string_view key = base::take_word(line);
    std::string_view value = base::take_word(line);
    if (key == "signal:") signal = base::to_number<unsigned>(base::take_until(value, '/')).value_or(0);
    if (key == "notify:" && value.starts_with("none")) signal = 0;
    const bool counts_cpu = value.starts_with('-') || value == "2" || value == "3";
    if (key == "ClockID:" && !counts_cpu && signal - 1 < 64) signals |= std::uint64_t{1} << (signal - 1);
  }
  return signals;
}

double seconds_of_ticks(std::uint64_t ticks) {
  return static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

double age_in_seconds(const Stat& stat) {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9 -
         seconds_of_ticks(stat.start_ticks);
}

}  // namespace threadvitals::proc
