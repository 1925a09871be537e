#include "report.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

#include "observer/base/fields.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::agent {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool ThreadChoice::matches(int thread_id, const std::string& name) const {
  // The kernel keeps only so much of a name.
  constexpr std::size_t longest_name = 15;
  if (id != 0) return thread_id == id;
  return name == text.substr(0, longest_name) || model::name_without_number(name) == text;
}

render::Format format_for_output(std::string_view name) {
  const render::Format format = render::format_named(name);
  if (format == render::Format::pprof && ::isatty(STDOUT_FILENO) == 1) {
    throw std::invalid_argument(
        "pprof is binary, and is not written to a terminal. Add `> profile.pb.gz`, and open that with `go "
        "tool pprof`");
  }
  return format;
}

bool is_chosen(int thread_id, const std::string& name, const ReportOptions& options) {
  return options.threads.empty() || std::ranges::any_of(options.threads, [&](const ThreadChoice& choice) {
           return choice.matches(thread_id, name);
         });
}

model::Dump narrowed(model::Dump dump, const ReportOptions& options) {
  try {
    if (options.pool) dump = render::only_pool(std::move(dump), *options.pool);
  } catch (const std::invalid_argument& error) {
    // The command line was well formed: it is the process that lacks the pool.
    throw std::runtime_error(error.what());
  }
  if (options.threads.empty()) return dump;
  return render::only_threads(std::move(dump), [&](const model::Thread& thread) {
    return is_chosen(thread.id, thread.name, options);
  });
}

void require_chosen_threads(std::span<const render::Samples> processes, const ReportOptions& options) {
  for (const ThreadChoice& choice : options.threads) {
    const auto has_it = [&](const model::Dump& dump) {
      return std::ranges::any_of(dump.snapshot.threads, [&](const model::Thread& thread) {
        return choice.matches(thread.id, thread.name);
      });
    };
    const auto ever_has_it = [&](render::Samples samples) { return std::ranges::any_of(samples, has_it); };
    if (processes.empty() || std::ranges::any_of(processes, ever_has_it)) continue;
    const model::Snapshot& first = processes.front().front().snapshot;
    throw std::runtime_error(
        (processes.size() == 1
             ? first.process + " (pid " + std::to_string(first.pid) + ") has no thread "
             : "none of the " + std::to_string(processes.size()) + " processes has a thread ") +
        (choice.id != 0 ? choice.text : "named \"" + choice.text + '"') +
        ". A dump with --all and without --thread lists them");
  }
}

bool fails_check(const model::Dump& dump, const ReportOptions& options) {
  return options.check && std::any_of(dump.findings.begin(), dump.findings.end(), [](const auto& finding) {
           return model::will_not_clear(finding) || finding.kind == model::Kind::abandoned_lock;
         });
}

render::Style output_style(const ReportOptions& options) {
  const bool terminal = ::isatty(STDOUT_FILENO) == 1;
  winsize size{};
  if (terminal) ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {.colour = terminal && variable("NO_COLOR").empty() && variable("TERM") != "dumb",
          .all = options.all || !options.threads.empty(),
          .width = size.ws_col};
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void warn(std::string_view message) {
  std::string text = "threadvitals: ";
  while (!message.empty()) text += render::printable(base::take_until(message, '\n')) + '\n';
  std::fputs(text.c_str(), stderr);
}

}  // namespace threadvitals::agent
