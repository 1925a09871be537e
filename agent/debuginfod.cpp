#include "debuginfod.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

#include "observer/base/descriptor.hpp"
#include "observer/base/fields.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/symbols/module_files.hpp"
#include "observer/symbols/source_lines.hpp"
#include "report.hpp"

namespace threadvitals::agent {
namespace {

constexpr const char* debuginfod_library = "libdebuginfod.so.1";

[[noreturn]] void fail_to_load_debuginfod() {
  throw std::runtime_error(
      std::string("--debuginfod cannot load its library: ") + ::dlerror() +
      ". Install libdebuginfod1 (Debian, Ubuntu) or elfutils-debuginfod-client (Fedora, RHEL), "
      "or save the dump as JSON and run `threadvitals show --debuginfod` on another machine.");
}

/// It stays loaded, since the libraries under it are not made to be unloaded.
void* load_debuginfod() {
  void* library = ::dlopen(debuginfod_library, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail_to_load_debuginfod();
  return library;
}

template <class Function>
Function* function_in(void* library, const char* name) {
  void* function = ::dlsym(library, name);
  if (function == nullptr) fail_to_load_debuginfod();
  return reinterpret_cast<Function*>(function);
}

/// As debuginfod_find_debuginfo(3) explains its errors.
std::string why_not_fetched(int error) {
  switch (error) {
    case ENOENT:
      return "no server has it";
    case ECONNREFUSED:
      return "the server cannot be reached, or its certificate is not trusted. Check DEBUGINFOD_URLS";
    case EHOSTUNREACH:
      return "the server's name cannot be resolved. Check DEBUGINFOD_URLS";
    case ETIME:
      return "it took longer than DEBUGINFOD_TIMEOUT or DEBUGINFOD_MAXTIME allows, so no more is asked for";
    case EFBIG:
      return "it is larger than DEBUGINFOD_MAXSIZE";
    default:
      return std::generic_category().message(error) + ". DEBUGINFOD_VERBOSE=1 tells more";
  }
}

/// By index, whether a debug file could add to what a snapshot has of a module.
std::vector<bool> modules_to_improve(const model::Snapshot& process, bool lines) {
  std::vector<bool> wanted(process.modules.size());
  for (const model::Thread& thread : process.threads) {
    const bool lock_lacks_name = thread.wait && model::is_lock(thread.wait->kind) &&
                                 thread.wait->lock_name == model::hex_text(thread.wait->lock_address);
    for (const model::Frame& frame : thread.frames) {
      const bool is_lacking = lock_lacks_name || frame.function.empty() || (lines && frame.line == 0);
      if (is_lacking && model::module_of(process, frame) != nullptr) wanted[*frame.module] = true;
    }
  }
  return wanted;
}

/// The file on this machine that has a module's symbol table, or with `lines` its DWARF.
std::optional<symbols::ElfFile> open_sufficient_file(const symbols::ModuleFiles& files, bool lines) {
  const auto suffices = [&](const std::optional<symbols::ElfFile>& file) {
    return lines ? symbols::has_dwarf(file) : file && file->section_named(".symtab");
  };
  auto file = symbols::open_binary(files);
  if (!suffices(file)) file = symbols::open_debug_file(files, file);
  return suffices(file) ? std::move(file) : std::nullopt;
}

}  // namespace

/// The functions of <elfutils/debuginfod.h>, which a build then does not need.
struct Debuginfod::Library {
  struct Client;
  /// With a `size` of 0, the build id is in hex. Returns a descriptor, or a negated `errno`.
  using Find = int(Client*, const unsigned char* build_id, int size, char** path);

  void* handle = load_debuginfod();
  Find* find_debug_file = function_in<Find>(handle, "debuginfod_find_debuginfo");
  Find* find_executable = function_in<Find>(handle, "debuginfod_find_executable");
  std::unique_ptr<Client, void (*)(Client*)> client{function_in<Client*()>(handle, "debuginfod_begin")(),
                                                    function_in<void(Client*)>(handle, "debuginfod_end")};
};

Debuginfod::Debuginfod() {
  const char* variable = std::getenv("DEBUGINFOD_URLS");
  std::string_view servers = variable != nullptr ? variable : "";
  if (base::take_word(servers).empty()) {
    throw std::runtime_error(
        "--debuginfod has no server to ask. Set DEBUGINFOD_URLS to your own or your distribution's. sudo "
        "passes "
        "it on only with --preserve-env=DEBUGINFOD_URLS.");
  }
  library_ = std::make_unique<Library>();
  if (!library_->client) throw std::runtime_error("--debuginfod cannot start its library's client");
}

Debuginfod::~Debuginfod() = default;

std::string Debuginfod::fetch(Kind kind, const std::string& build_id, const std::string& path) {
  // A saved dump may hold any text here, and the library makes a URL and a path of it.
  if (build_id.empty() || build_id.find_first_not_of("0123456789abcdef") != std::string::npos) return {};
  if (has_timed_out_ || !asked_.emplace(kind, build_id).second) return {};

  const std::string wanted = kind == Kind::debug_file ? "the debug file of " + path : path;
  if (::isatty(STDERR_FILENO) == 1) warn("asking debuginfod for " + wanted);
  Library::Find* find = kind == Kind::debug_file ? library_->find_debug_file : library_->find_executable;
  char* cached = nullptr;
  const int result =
      find(library_->client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &cached);
  const std::unique_ptr<char, void (*)(void*)> cached_owner(cached, std::free);
  const base::Descriptor opened(result >= 0 ? result : -1);

  std::string problem;
  if (result < 0) {
    has_timed_out_ = result == -ETIME;
    problem = why_not_fetched(-result);
  } else if (const auto file = symbols::ElfFile::open(cached); !file || file->build_id() != build_id) {
    problem = std::string("the server sent some other file. Delete ") + cached;
  } else {
    return cached;
  }
  warn("debuginfod did not give " + wanted + " (build id " + build_id + "): " + problem + '.');
  return {};
}

std::string Debuginfod::fetch_executable(const std::string& build_id, const std::string& path) {
  return fetch(Kind::executable, build_id, path);
}

void Debuginfod::add_debug_files(const model::Module& module, bool lines,
                                 std::vector<std::string>& debug_places) {
  symbols::ModuleFiles files{
      .path = module.path, .build_id = module.build_id, .debug_directories = debug_places};
  const auto add = [&](const std::string& build_id, const std::string& path) {
    const std::string fetched = fetch(Kind::debug_file, build_id, path);
    if (!fetched.empty()) debug_places.push_back(fetched);
    files.debug_directories = debug_places;
  };
  if (!open_sufficient_file(files, lines)) add(module.build_id, module.path);
  const auto dwarf = lines ? open_sufficient_file(files, true) : std::nullopt;
  const auto shared = dwarf ? dwarf->shared_link() : std::nullopt;
  if (shared && !symbols::open_shared_debug_file(files, shared->path, shared->build_id)) {
    add(shared->build_id, shared->path);
  }
}

std::vector<std::string> Debuginfod::with_debug_files(std::span<model::Snapshot* const> snapshots,
                                                      std::vector<std::string> debug_places, bool lines) {
  std::set<std::string> seen;
  const auto add_modules_of = [&](const model::Snapshot& process) {
    const std::vector<bool> wanted = modules_to_improve(process, lines);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const model::Module& module = process.modules[i];
      // The vDSO is no file, and has names for what it exports.
      if (wanted[i] && module.path.starts_with('/') && seen.insert(module.build_id).second)
        add_debug_files(module, lines, debug_places);
    }
  };
  for (const model::Snapshot* snapshot : snapshots) {
    add_modules_of(*snapshot);
    for (const model::Snapshot& other : snapshot->others) add_modules_of(other);
  }
  return debug_places;
}

}  // namespace threadvitals::agent
