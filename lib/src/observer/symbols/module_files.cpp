#include "observer/symbols/module_files.hpp"

#include <unistd.h>

#include <filesystem>

#include "observer/base/fuse.hpp"

namespace threadvitals::symbols {
namespace {

constexpr std::string_view system_debug_folder = "/usr/lib/debug";

using Paths = std::vector<std::string>;

template <class Matches>
std::optional<ElfFile> open_first(const Paths& paths, Matches matches) {
  for (const std::string& path : paths) {
    auto file = ElfFile::open(path);
    if (file && matches(*file)) return file;
  }
  return std::nullopt;
}

Paths debug_folders(const ModuleFiles& files) {
  Paths folders = files.debug_directories;
  if (!files.root.empty()) folders.push_back(files.root + std::string(system_debug_folder));
  folders.emplace_back(system_debug_folder);
  return folders;
}

Paths paths_by_build_id(const ModuleFiles& files, const std::string& id) {
  if (id.size() <= 2 || id.find_first_not_of("0123456789abcdef") != std::string::npos) return {};
  Paths paths = debug_folders(files);
  for (std::string& path : paths) path += "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
  return paths;
}

/// The places that GDB documents.
void add_paths_by_name(const ModuleFiles& files, const std::string& name, Paths& paths) {
  if (name.find('/') != std::string::npos) return;
  const std::filesystem::path beside = std::filesystem::path(files.path).parent_path();
  paths.push_back(files.root + (beside / name).string());
  paths.push_back(files.root + (beside / ".debug" / name).string());
  for (const std::string& folder : debug_folders(files)) paths.push_back(folder + (beside / name).string());
}

/// People put debug files and unstripped programs into a folder under any name. In place of a folder, one
/// such file may be given.
void add_loose_files(const std::string& folder, Paths& paths) {
  std::error_code error;
  if (std::filesystem::is_regular_file(folder, error)) return paths.push_back(folder);
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
}

}  // namespace

bool is_on_fuse(pid_t pid, std::uint64_t device) {
  return pid != ::getpid() && base::is_fuse_device(pid, device);
}

std::optional<ElfFile> open_binary(const ModuleFiles& files) {
  if (!files.path.starts_with('/')) return std::nullopt;
  Paths paths{files.root + files.path};
  // Only to learn that the mount answers.
  if (files.is_on_fuse) base::read_start_on_fuse(paths.front());
  paths.insert(paths.end(), files.links.begin(), files.links.end());
  // The kernel gives the paths of a process in a chroot as the observer sees them.
  if (!files.root.empty()) paths.push_back(files.path);
  return open_first(paths, [&](const ElfFile& file) {
    return files.build_id.empty() ? file.inode() == files.inode : file.build_id() == files.build_id;
  });
}

std::optional<ElfFile> open_debug_file(const ModuleFiles& files, const std::optional<ElfFile>& binary) {
  const auto link = binary ? binary->debug_link() : std::nullopt;
  if (files.build_id.empty() && !link) return std::nullopt;

  Paths paths = paths_by_build_id(files, files.build_id);
  if (link) add_paths_by_name(files, link->name, paths);
  for (const std::string& folder : files.debug_directories) add_loose_files(folder, paths);
  const auto belongs = [&](const ElfFile& file) {
    return files.build_id.empty() ? file.checksum() == link->checksum : file.build_id() == files.build_id;
  };
  // A stripped copy of the program has the same build id, and so has one with symbols but no lines.
  for (const std::string_view section : {".debug_info", ".symtab"}) {
    auto found = open_first(paths, [&](auto& file) { return file.section_named(section) && belongs(file); });
    if (found) return found;
  }
  return std::nullopt;
}

std::optional<ElfFile> open_shared_debug_file(const ModuleFiles& files, const std::string& path,
                                              const std::string& build_id) {
  Paths paths = paths_by_build_id(files, build_id);
  if (path.starts_with(system_debug_folder)) {
    for (const std::string& folder : debug_folders(files)) {
      paths.push_back(folder + path.substr(system_debug_folder.size()));
    }
  }
  paths.push_back(files.root + (std::filesystem::path(files.path).parent_path() / path).string());
  for (const std::string& folder : files.debug_directories) add_loose_files(folder, paths);
  return open_first(paths, [&](const ElfFile& file) { return file.build_id() == build_id; });
}

}  // namespace threadvitals::symbols
