#include "observer/http/module.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>
#include <vector>

namespace threadvitals::http {
namespace {

namespace fs = std::filesystem;
using Address = ElfW(Addr);

link_map* object_holding(const void* address) {
  Dl_info info{};
  void* object = nullptr;
  ::dladdr1(address, &info, &object, RTLD_DL_LINKMAP);
  return static_cast<link_map*>(object);
}

/// There is one runtime in a process, and the host may replace any part of it.
bool is_runtime(const link_map* object) {
  constexpr std::array prefixes{"ld-",      "libc.so",   "libm.so",    "libpthread", "libdl.so",
                                "libgcc_s", "libstdc++", "libc++",     "libasan",    "libtsan",
                                "libubsan", "liblsan",   "libclang_rt"};
  if (object == nullptr) return true;
  const std::string_view path = object->l_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(prefixes, [name](const char* prefix) { return name.starts_with(prefix); });
}

link_map* object_of(void* handle) {
  link_map* object = nullptr;
  ::dlinfo(handle, RTLD_DI_LINKMAP, &object);
  return object;
}

/// The segments of `object`, or none if it was loaded before `first`.
std::span<const ElfW(Phdr)> segments_unless_older(const link_map& object, const link_map& first) {
  std::span<const ElfW(Phdr)> segments;
  bool reached_first = false;
  auto look = [&](const dl_phdr_info& info) {
    reached_first = reached_first || info.dlpi_addr == first.l_addr;
    if (reached_first && info.dlpi_addr == object.l_addr) segments = {info.dlpi_phdr, info.dlpi_phnum};
    return 0;
  };
  ::dl_iterate_phdr([](dl_phdr_info* info, std::size_t,
                       void* data) { return (*static_cast<decltype(look)*>(data))(*info); },
                    &look);
  return segments;
}

/// Sets the access to the pages that the loader makes read-only once it has filled them in.
void protect_relocated_pages(const link_map& object, std::span<const ElfW(Phdr)> segments, int access) {
  const Address page_mask = ~static_cast<Address>(::getpagesize() - 1);
  for (const auto& segment : segments) {
    const Address start = (object.l_addr + segment.p_vaddr) & page_mask;
    const Address end = (object.l_addr + segment.p_vaddr + segment.p_memsz) & page_mask;
    if (segment.p_type == PT_GNU_RELRO &&
        ::mprotect(reinterpret_cast<void*>(start), end - start, access) != 0)
      throw std::system_error(errno, std::generic_category(), std::string("cannot bind ") + object.l_name);
  }
}

void rebind(void* module, const link_map& object, std::vector<const link_map*>& done) {
  if (is_runtime(&object) || std::ranges::count(done, &object) > 0) return;
  done.push_back(&object);
  const auto segments = segments_unless_older(object, *object_of(module));
  if (segments.empty()) return;

  std::array<Address, DT_JMPREL + 1> entries{};
  for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag >= 0 && entry->d_tag <= DT_JMPREL) entries[entry->d_tag] = entry->d_un.d_ptr;
  }
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(entries[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(entries[DT_STRTAB]);

  protect_relocated_pages(object, segments, PROT_READ | PROT_WRITE);
  for (const auto& [table, bytes] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
    const auto* first = reinterpret_cast<const ElfW(Rela)*>(entries[table]);
    for (const auto& relocation : std::span(first, entries[bytes] / sizeof *first)) {
      // In a shared library, any other relocation against a symbol stores its address plus an addend.
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (symbol.st_name == 0 || type == STT_TLS || type == STT_GNU_IFUNC) continue;
      const void* ours = symbol.st_shndx != SHN_UNDEF
                             ? reinterpret_cast<void*>(object.l_addr + symbol.st_value)
                             : ::dlsym(module, names + symbol.st_name);
      const Address wanted = reinterpret_cast<Address>(ours) + relocation.r_addend;
      auto* slot = reinterpret_cast<Address*>(object.l_addr + relocation.r_offset);
      if (ours != nullptr && *slot != wanted && !is_runtime(object_holding(ours))) *slot = wanted;
    }
  }
  protect_relocated_pages(object, segments, PROT_READ);

  for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
    // Like the module, these handles are never closed.
    void* needed =
        entry->d_tag == DT_NEEDED ? ::dlopen(names + entry->d_un.d_val, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (needed != nullptr) rebind(module, *object_of(needed), done);
  }
}

fs::path module_file() {
  static const char in_this_file = 0;
  link_map* self = object_holding(&in_this_file);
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

void* load_export(const char* name) try {
  static void* const module = load_privately(module_file().c_str());
  if (void* function = ::dlsym(module, name)) return function;
  throw std::runtime_error(::dlerror());
} catch (const std::runtime_error& error) {
  std::error_code ignored;
  throw std::runtime_error(
      std::string("cannot load the HTTP module: ") + error.what() +
      (fs::exists(module_file(), ignored)
           ? ". Install the libraries that threadvitals was built with, or build it on this system."
           : ". It is installed beside libthreadvitals, and must be shipped with it."));
}

}  // namespace

void* load_privately(const char* file) {
  if (void* shared = ::dlopen(file, RTLD_NOW | RTLD_NOLOAD)) return shared;
  void* module = ::dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) throw std::runtime_error(::dlerror());
  std::vector<const link_map*> done;
  rebind(module, *object_of(module), done);
  ::dlerror();  // A failed look-up of ours is not the host's error.
  return module;
}

StartEngine* load_engine() { return reinterpret_cast<StartEngine*>(load_export("threadvitals_http_start")); }

PostJson* load_client() { return reinterpret_cast<PostJson*>(load_export("threadvitals_http_post")); }

}  // namespace threadvitals::http
