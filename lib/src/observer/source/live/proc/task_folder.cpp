#include "observer/source/live/proc/task_folder.hpp"

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::proc {

TaskFolder::TaskFolder(pid_t process)
    : folder_(::open(base::path_of(process, "task").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

std::string TaskFolder::read(pid_t thread, std::string_view file) const {
  errno = error_;
  if (!folder_) return {};
  errno = 0;
  return base::read_record((std::to_string(thread) + "/").append(file), folder_.get()).value_or("");
}

std::string TaskFolder::wchan(pid_t thread) const {
  const std::string function = read(thread, "wchan");
  return function == "0" ? "" : function;
}

std::optional<std::vector<pid_t>> TaskFolder::children(pid_t thread) const {
  const auto list = base::read_file(std::to_string(thread) + "/children", folder_.get());
  if (!list) return std::nullopt;
  std::vector<pid_t> children;
  std::string_view rest = *list;
  while (const auto child = base::to_number<pid_t>(base::take_word(rest))) children.push_back(*child);
  return children;
}

std::optional<source::RunCounts> TaskFolder::schedstat(pid_t thread) const {
  base::Descriptor file;
  return schedstat(thread, file);
}

std::optional<source::RunCounts> TaskFolder::schedstat(pid_t thread, base::Descriptor& file) const {
  if (!file)
    file.reset(
        ::openat(folder_.get(), (std::to_string(thread) + "/schedstat").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 128> text;
  const ssize_t size = ::pread(file.get(), text.data(), text.size(), 0);
  const auto counts = parse_schedstat({text.data(), size > 0 ? static_cast<std::size_t>(size) : 0});
  if (counts && counts->run_count != 0) return counts;
  const auto times = stat(thread);
  const auto switches = status(thread);
  if (!times || !switches) return std::nullopt;
  const double seconds = seconds_of_ticks(times->user_ticks + times->system_ticks);
  return source::RunCounts{.cpu_nanoseconds = static_cast<std::uint64_t>(seconds * 1e9),
                           .run_count = switches->voluntary_switches + switches->involuntary_switches};
}

}  // namespace threadvitals::proc
