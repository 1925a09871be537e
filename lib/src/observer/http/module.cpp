#include "observer/http/module.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace threadvitals::http {
namespace {

namespace fs = std::filesystem;

struct Unload {
  void operator()(void* handle) const { ::dlclose(handle); }
};
using Loaded = std::unique_ptr<void, Unload>;

/// A library that the module calls. `anchor` is one of its functions; its symbols contain `marker`.
struct PrivateLibrary {
  const char* name;
  const char* anchor;
  std::string_view marker;
};

constexpr PrivateLibrary httplib_library{"cpp-httplib", "_ZN7httplib6ServerC2Ev", "7httplib"};
constexpr PrivateLibrary yaml_library{"yaml-cpp", "_ZN4YAML6ParserC1Ev", "4YAML"};
constexpr PrivateLibrary tls_library{"OpenSSL", "SSL_new", "SSL_"};

link_map* object_holding(const void* address) {
  Dl_info info{};
  void* object = nullptr;
  ::dladdr1(address, &info, &object, RTLD_DL_LINKMAP);
  return static_cast<link_map*>(object);
}

fs::path module_file() {
  link_map* self = object_holding(&httplib_library);
  if (*self->l_name != '\0') {
    // The name may be relative to a working directory that has changed since; the origin never is.
    std::array<char, PATH_MAX> origin{};
    ::dlinfo(self, RTLD_DI_ORIGIN, origin.data());
    return fs::path(origin.data()) / THREADVITALS_HTTP_MODULE;
  }
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path installed = folder / THREADVITALS_BIN_TO_LIB / THREADVITALS_HTTP_MODULE;
  const fs::path built = folder / "../lib" / THREADVITALS_HTTP_MODULE;
  return (fs::exists(built) ? built : installed).lexically_normal();
}

/// The symbols that the loader looks up for an object, which it does in the host first.
std::vector<const char*> imports_of(const link_map& object) {
  std::array<ElfW(Addr), DT_JMPREL + 1> entries{};
  for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag >= 0 && entry->d_tag <= DT_JMPREL) entries[entry->d_tag] = entry->d_un.d_ptr;
  }
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(entries[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(entries[DT_STRTAB]);

  std::vector<const char*> imports;
  for (const auto& [table, bytes] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
    const auto* first = reinterpret_cast<const ElfW(Rela)*>(entries[table]);
    for (const auto& relocation : std::span(first, entries[bytes] / sizeof *first)) {
      imports.push_back(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name);
    }
  }
  return imports;
}

void refuse_second_copy(void* module, const link_map& module_object, const PrivateLibrary& library) {
  const void* anchor = ::dlsym(module, library.anchor);
  if (anchor == nullptr) return;  // Compiled into the module, where no other copy can replace it.

  const Loaded host(::dlopen(nullptr, RTLD_LAZY));
  // A host that links the very same library may export the inline functions of its header.
  if (::dlsym(host.get(), library.anchor) == anchor) return;
  for (const link_map* object : std::array<const link_map*, 2>{&module_object, object_holding(anchor)}) {
    for (const char* symbol : imports_of(*object)) {
      if (std::string_view(symbol).find(library.marker) == std::string_view::npos) continue;
      const void* theirs = ::dlsym(host.get(), symbol);
      if (theirs == nullptr || theirs == ::dlsym(module, symbol)) continue;
      throw std::runtime_error(std::string("cannot serve HTTP: this program exports its own copy of ") +
                               library.name + " (" + symbol +
                               "), and mixing the two would crash it. Hide that copy's symbols, or watch the "
                               "program with the agent: threadvitals serve PID");
    }
  }
}

void* load_export(const char* name, bool with_yaml, bool with_tls) {
  const fs::path file = module_file();
  Loaded module(::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL));
  void* start = module ? ::dlsym(module.get(), name) : nullptr;
  if (start == nullptr) {
    const std::string cause = ::dlerror();
    std::error_code ignored;
    if (fs::exists(file, ignored)) {
      throw std::runtime_error(
          "cannot serve HTTP: " + cause +
          ". Install the libraries that threadvitals was built with, or build it on this "
          "system.");
    }
    throw std::runtime_error("cannot load the HTTP module: " + cause +
                             ". It is installed beside libthreadvitals, and must be shipped with it.");
  }
  refuse_second_copy(module.get(), *object_holding(start), httplib_library);
  if (with_yaml) refuse_second_copy(module.get(), *object_holding(start), yaml_library);
  if (with_tls) refuse_second_copy(module.get(), *object_holding(start), tls_library);
  ::dlerror();  // A failed look-up of ours is not the host's error.
  [[maybe_unused]] const void* kept = module.release();
  return start;
}

}  // namespace

StartEngine* load_engine(bool with_web_config) {
  return reinterpret_cast<StartEngine*>(
      load_export("threadvitals_http_start", with_web_config, with_web_config));
}

PostJson* load_client(bool with_tls) {
  return reinterpret_cast<PostJson*>(load_export("threadvitals_http_post", false, with_tls));
}

}  // namespace threadvitals::http
