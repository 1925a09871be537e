#include "targets/name_file.hpp"

#include <functional>
#include <utility>

#include "observer/base/file.hpp"
#include "observer/base/private_file.hpp"

namespace threadvitals::agent {

NameFile::NameFile(const std::filesystem::path& directory, const Selection& selection, ServiceNames& names)
    : names_(names) {
  // A plain PID is not followed over a restart, and PID files are named in the order given.
  std::string key = selection.host ? "--host" : selection.instrumented ? "--instrumented" : "";
  for (const std::string& name : selection.names) key += '\n' + name;
  if (directory.empty() || key.empty() || !selection.pid_files.empty()) return;
  path_ = directory / (".names-" + std::to_string(std::hash<std::string>()(key)));
  names.recall(unless_blocked([path = path_] { return base::read_file(path).value_or(""); }));
}

NameFile::~NameFile() {
  try {
    update(next_write_);
  } catch (const std::exception&) {
    // The newest instances may then be numbered afresh.
  }
}

std::string NameFile::update(base::Clock::time_point now) {
  if (path_.empty() || now < next_write_ || (writing_ && !writing_->wait())) return {};
  std::optional<std::string> memory = names_.take_memory();
  if (!memory) return {};
  next_write_ = now + std::chrono::seconds(10);
  const auto write = [path = path_, text = std::move(*memory)]() -> std::string {
    try {
      base::make_private_folders(path.parent_path());
      ::unlink((path.string() + ".tmp").c_str());
      base::write_whole(path, text);
      return {};
    } catch (const std::system_error& error) {
      return error.what();
    }
  };
  writing_ = std::make_unique<base::Errand<std::string>>(write, std::chrono::seconds(1));
  std::string failure = writing_->wait() ? writing_->take() : "";
  return failure.empty() || std::exchange(has_failed_, true) ? "" : failure;
}

}  // namespace threadvitals::agent
