#include "report.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

#include "observer/base/fields.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::agent {
namespace {

void keep_only_threads(model::Dump& dump, const std::vector<int>& ids) {
  const auto wanted = [&](int id) { return std::find(ids.begin(), ids.end(), id) != ids.end(); };
  std::vector<model::Thread>& threads = dump.snapshot.threads;
  for (const int id : ids) {
    if (std::none_of(threads.begin(), threads.end(), [&](const auto& thread) { return thread.id == id; })) {
      throw std::runtime_error(dump.snapshot.process + " (pid " + std::to_string(dump.snapshot.pid) +
                               ") has no thread " + std::to_string(id) +
                               ". A dump without --thread lists them");
    }
  }
  std::erase_if(threads, [&](const model::Thread& thread) { return !wanted(thread.id); });
  dump.hints.clear();
  std::erase_if(dump.highlights, [&](const model::Highlight& highlight) {
    return std::ranges::none_of(highlight.thread_ids, wanted);
  });
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

model::Dump narrowed(model::Dump dump, const ReportOptions& options) {
  try {
    if (options.pool) dump = render::only_pool(std::move(dump), *options.pool);
  } catch (const std::invalid_argument& error) {
    // The command line was well formed: it is the process that lacks the pool.
    throw std::runtime_error(error.what());
  }
  if (!options.threads.empty()) keep_only_threads(dump, options.threads);
  return dump;
}

bool fails_check(const model::Dump& dump, const ReportOptions& options) {
  return options.check && std::any_of(dump.findings.begin(), dump.findings.end(), [](const auto& finding) {
           return model::will_not_clear(finding) || finding.kind == model::Kind::abandoned_lock;
         });
}

render::Style output_style() {
  return {.colour =
              ::isatty(STDOUT_FILENO) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb"};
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
