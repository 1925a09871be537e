#include "observer/waits/c_library.hpp"

#include "observer/unwind/bare_code.hpp"
#include "observer/waits/glibc/layout.hpp"

namespace threadvitals::waits {
namespace {

std::string_view path_of(const unwind::ModuleMap& modules, const model::Frame& frame) {
  return frame.module ? std::string_view(modules.listed()[*frame.module]->header.path) : std::string_view();
}

std::string_view file_name_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_glibc_file(std::string_view path) {
  const std::string_view name = file_name_in(path);
  return name.starts_with("libc.so.") || name.starts_with("libc-2.") || name.starts_with("libpthread");
}

bool is_musl_file(std::string_view path) {
  const std::string_view name = file_name_in(path);
  return name.starts_with("ld-musl-") || name.starts_with("libc.musl-") ||
         (name == "libc.so" && path.find("musl") != std::string_view::npos);
}

/// glibc tells debuggers where a thread's id is, and since 2.34 does so even when it is stripped.
bool denies_thread_layout(const source::Memory& memory, unwind::Module* library) {
  struct Field {
    std::uint32_t bits, count, offset;
  };
  const auto address =
      library != nullptr ? library->names.address_of("_thread_db_pthread_tid") : std::nullopt;
  const auto id = address ? memory.read_value<Field>(*address + library->image.bias()) : std::nullopt;
  return id && (id->bits != 32 || id->offset != glibc::thread_id_offset);
}

}  // namespace

bool is_libpthread(const unwind::ModuleMap& modules, const model::Frame& frame) {
  return file_name_in(path_of(modules, frame)).starts_with("libpthread");
}

bool is_glibc(const unwind::ModuleMap& modules, const model::Frame& frame) {
  return is_glibc_file(path_of(modules, frame));
}

Runtime runtime_of(unwind::ModuleMap& modules) {
  Runtime runtime;
  unwind::Module* program = nullptr;
  bool has_glibc = false;
  for (const source::Mapping& code : modules.mappings()) {
    if (!code.executable || !code.path.starts_with('/')) continue;
    if (program == nullptr) program = modules.module_at(code.start);
    if (is_musl_file(code.path)) runtime.library = &musl_library;
    if (is_glibc_file(code.path)) {
      has_glibc = true;
      if (denies_thread_layout(modules.memory(), modules.module_at(code.start)))
        return {"its glibc lays out threads in a way that this version of threadvitals does not know",
                nullptr};
    }
    const std::string_view name = file_name_in(code.path);
    if (name == "libjvm.so") runtime.problem = "it is a JVM, whose Java locks cannot be read";
    if (name == "libcoreclr.so") runtime.problem = "it runs on .NET, whose managed locks cannot be read";
  }
  if (program == nullptr) return runtime;
  using Maker = symbols::LoadedImage::Maker;
  if (program->image.maker() == Maker::go)
    return {"it is a Go program, whose goroutines and their locks cannot be read",
            has_glibc || runtime.library == &musl_library ? runtime.library : nullptr};
  if (has_glibc || runtime.library == &musl_library || program->image.maker() != Maker::other) return runtime;
  if (unwind::has_musl_code(*program)) return {.library = &musl_library};
  return {"it has an unknown C library built in, whose locks cannot be read", nullptr};
}

}  // namespace threadvitals::waits
