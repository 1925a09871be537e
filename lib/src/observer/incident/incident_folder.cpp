#include "observer/incident/incident_folder.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <memory>
#include <system_error>

#include "observer/base/file.hpp"
#include "observer/base/private_file.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::incident {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_file = std::size_t{1} << 30;

using base::fail_on;

bool is_incident_id(std::string_view text) {
  constexpr std::string_view shape = "00000000T000000000000000Z-";
  const auto fits = [](char wanted, char c) { return wanted == '0' ? c >= '0' && c <= '9' : c == wanted; };
  return text.size() > shape.size() && std::equal(shape.begin(), shape.end(), text.begin(), fits) &&
         model::kind_named(text.substr(shape.size())).has_value();
}

}  // namespace

std::string incident_id(model::Time time, model::Kind kind) {
  std::string id = model::time_text(time);
  std::erase_if(id, [](char c) { return c == '-' || c == ':' || c == '.' || c == 'Z'; });
  const std::chrono::nanoseconds rest = time - std::chrono::floor<std::chrono::milliseconds>(time);
  return id + std::to_string(1'000'000 + rest.count()).substr(1) + "Z-" + std::string(model::name_of(kind));
}

std::string folder_name(std::string_view process) {
  constexpr std::size_t longest = 240;
  std::string name;
  for (const char c : process) {
    const bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (alphanumeric || c == '_' || (!name.empty() && (c == '-' || c == '.' || c == '+'))) {
      name += c;
    } else {
      name += '%' + model::hex_text(static_cast<unsigned char>(c), 2).substr(2);
    }
  }
  // Names that differ do so at their ends, by a suffix.
  return name.size() <= longest ? name
                                : name.substr(0, longest / 2) + '~' + name.substr(name.size() - longest / 2);
}

std::vector<std::string> names_in(const fs::path& path) {
  // libstdc++'s directory_iterator calls std::terminate if an allocation fails.
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  if (!folder && (errno == ENOENT || errno == ENOTDIR)) return {};
  if (!folder) fail_on("list", path);
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(folder.get())) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  return names;
}

void IncidentFolder::write(const std::string& id, std::string_view text, std::string_view json) const {
  base::make_private_folders(path);
  base::write_whole(path_of(id, ".txt"), text);
  try {
    base::write_whole(path_of(id, ".json"), json);
  } catch (const std::system_error&) {
    ::unlink(path_of(id, ".txt").c_str());
    throw;
  }
}

std::string IncidentFolder::read_json(const std::string& id) const {
  const fs::path name = path_of(id, ".json");
  const base::Descriptor file = base::open_regular(name);
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) fail_on("read", name);
  errno = EFBIG;
  if (static_cast<std::size_t>(status.st_size) > largest_file) fail_on("read", name);
  std::string content(status.st_size, '\0');
  const ssize_t size = ::read(file.get(), content.data(), content.size());
  if (size < 0) fail_on("read", name);
  content.resize(size);
  return content;
}

std::map<std::string, std::uint64_t> IncidentFolder::list(bool tidies) const {
  std::vector<std::string> names = names_in(path);
  // An incident's JSON then comes before its other files.
  std::ranges::sort(names);
  std::map<std::string, std::uint64_t> bytes;
  for (const std::string& name : names) {
    const std::string id = name.substr(0, name.find('.'));
    const std::string extension = name.substr(id.size());
    const bool ours =
        extension == ".json" || extension == ".txt" || extension == ".json.tmp" || extension == ".txt.tmp";
    struct stat status {};
    if (!ours || !is_incident_id(id) || ::lstat((path / name).c_str(), &status) != 0) continue;
    if (!S_ISREG(status.st_mode)) continue;
    if (extension == ".json" || bytes.contains(id)) {
      bytes[id] += status.st_size;
    } else if (tidies && std::time(nullptr) - status.st_mtime > 600) {
      // A younger one may belong to a writer that is still at work.
      ::unlink((path / name).c_str());
    }
  }
  return bytes;
}

void IncidentFolder::remove(const std::string& id) const {
  for (const char* extension : {".json", ".txt"}) {
    const fs::path name = path_of(id, extension);
    if (::unlink(name.c_str()) != 0 && errno != ENOENT) fail_on("remove", name);
  }
  // Only if it is empty. Pods come and go under ever new names.
  ::rmdir(path.c_str());
}

}  // namespace threadvitals::incident
