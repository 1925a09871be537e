#include "observer/waits/c_library.hpp"

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/glibc_layout.hpp"

namespace threadvitals::waits {
namespace {

std::string_view path_of(const unwind::ModuleMap& modules, const model::Frame& frame) {
  return frame.module ? std::string_view(modules.listed()[*frame.module]->header.path) : std::string_view();
}

std::string_view file_name_of(const unwind::ModuleMap& modules, const model::Frame& frame) {
  const std::string_view path = path_of(modules, frame);
  return path.substr(path.rfind('/') + 1);
}

/// glibc tells debuggers where a thread's id is, and since 2.34 does so even when it is stripped.
bool denies_thread_layout(const Scene& scene, const model::Frame& frame) {
  struct Field {
    std::uint32_t bits, count, offset;
  };
  const std::uint64_t address = variable_beside(scene, frame.address, "_thread_db_pthread_tid");
  const auto id = address != 0 ? scene.source.read_value<Field>(address) : std::nullopt;
  return id && (id->bits != 32 || id->offset != glibc::thread_id_offset);
}

}  // namespace

bool is_libpthread(const unwind::ModuleMap& modules, const model::Frame& frame) {
  return file_name_of(modules, frame).starts_with("libpthread");
}

bool is_glibc(const unwind::ModuleMap& modules, const model::Frame& frame) {
  const std::string_view name = file_name_of(modules, frame);
  return name.starts_with("libc.so.") || name.starts_with("libc-2.") || name.starts_with("libpthread");
}

bool is_musl(const unwind::ModuleMap& modules, const model::Frame& frame) {
  const std::string_view name = file_name_of(modules, frame);
  return name.starts_with("ld-musl-") || name.starts_with("libc.musl-") ||
         (name == "libc.so" && path_of(modules, frame).find("musl") != std::string_view::npos);
}

std::string_view why_layout_is_unknown(const Scene& scene, const model::Frame& frame) {
  if (!frame.module) return {};
  const auto [entry, is_new] = scene.layout_problems.try_emplace(*frame.module);
  if (!is_new) return entry->second;
  if (is_musl(scene.modules, frame)) {
    entry->second = "it uses musl, whose locks cannot be read";
  } else if (is_glibc(scene.modules, frame) && denies_thread_layout(scene, frame)) {
    entry->second = "its glibc lays out threads in a way that this version of threadvitals does not know";
  }
  return entry->second;
}

}  // namespace threadvitals::waits
