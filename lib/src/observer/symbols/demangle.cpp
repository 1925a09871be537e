#include "observer/symbols/demangle.hpp"

// Without this, libiberty's header declares a `basename` that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <csetjmp>
#include <optional>

namespace threadvitals::symbols {
namespace {

/// libiberty's own limit, because it parses on the stack.
constexpr std::size_t max_mangled_bytes = DEMANGLE_RECURSION_LIMIT / 2;

/// The demangler would also turn a C function named `f` into "float".
bool is_mangled(const std::string& name) {
  return name.starts_with("_Z") && name.size() <= max_mangled_bytes;
}

/// Rust's newer scheme. Its older one is C++'s, with a hash at the end.
bool is_rust_mangled(const std::string& name) {
  return name.starts_with("_R") && name.size() <= max_name_bytes;
}

struct DemanglerOutput {
  /// Allocated beforehand, since the callback must not throw.
  std::string text;
  std::size_t size = 0;
  std::jmp_buf when_full{};
};

void append_output(const char* piece, std::size_t size, void* opaque) {
  auto& output = *static_cast<DemanglerOutput*>(opaque);
  size = std::min(size, output.text.size() - output.size);
  std::copy_n(piece, size, output.text.data() + output.size);
  output.size += size;
  // With a callback the demangler keeps all its state on the stack, so leaving it this way leaks nothing.
  if (output.size == output.text.size()) std::longjmp(output.when_full, 1);
}

bool run_demangler(const char* name, DemanglerOutput& output) {
  if (setjmp(output.when_full) != 0) return true;
  if (rust_demangle_callback(name, 0, append_output, &output) != 0) return true;
  output.size = 0;
  return name[1] == 'Z' &&
         cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_TYPES, append_output, &output) != 0;
}

/// At most `limit` bytes; nothing if the name is not valid.
std::optional<std::string> start_of_demangled(const std::string& name, std::size_t limit) {
  DemanglerOutput output{std::string(limit, '\0')};
  if (!run_demangler(name.c_str(), output)) return std::nullopt;
  return output.text.substr(0, output.size);
}

/// The length of the reference to an earlier part, such as "S3_" or "T_", that `text` starts with, or 0.
std::size_t reference_length(std::string_view text) {
  if (!text.starts_with('S') && !text.starts_with('T')) return 0;
  const std::size_t end = text.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", 1);
  return end != std::string_view::npos && text[end] == '_' ? end + 1 : 0;
}

/// Whether `text` starts with a code on which the demangler may work long without printing. It searches the
/// whole operand of a pack expansion or a `sizeof...` for the pack, and it parses a conversion by trial.
bool starts_with_silent_code(std::string_view text) {
  if (text.starts_with("Dp")) {
    // The usual expansion, as in `const Args&...`, has nothing to search.
    return !text.substr(std::min(text.find_first_not_of("ROPK", 2), text.size())).starts_with('T') ||
           text.substr(std::min(text.find('_'), text.size())).starts_with("_I");
  }
  return text.starts_with("sp") || text.starts_with("sZ") || text.starts_with("sP") || text.starts_with("cv");
}

/// Whether a function or trait type in a Rust name may bind more than 63 lifetimes. The demangler counts
/// through them all, also in the parts of a name that it does not print.
bool may_bind_many_lifetimes(std::string_view name) {
  constexpr std::string_view digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (std::size_t at = 1; (at = name.find('G', at)) != std::string_view::npos;) {
    const bool is_binder = name[at - 1] == 'F' || name[at - 1] == 'D';
    const std::size_t end = name.find_first_not_of(digits, ++at);
    if (is_binder && end != std::string_view::npos && name[end] == '_' && end - at > 1) return true;
  }
  return false;
}

}  // namespace

std::string cut_name(std::string_view name, std::size_t limit) {
  if (name.size() <= limit) return std::string(name);
  constexpr std::string_view mark = "...";
  std::size_t size = limit - mark.size();
  while (size > 0 && (name[size] & 0xc0) == 0x80) --size;  // Not inside a UTF-8 character.
  return std::string(name.substr(0, size)).append(mark);
}

bool is_cheap_to_demangle(const std::string& name) {
  if (is_rust_mangled(name)) return !may_bind_many_lifetimes(name);
  if (!is_mangled(name)) return true;
  // These counts include letters of identifiers, which errs on the safe side.
  std::size_t references = 0, reference_types = 0;
  std::string masked = name;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const std::string_view rest = std::string_view(name).substr(at);
    if (reference_length(rest) != 0) {
      ++references;
      if (name[at - 1] == 'R' || name[at - 1] == 'O') ++reference_types;
    }
    if (starts_with_silent_code(rest)) masked.replace(at, 2, "??");
  }
  // Each reference at most doubles the work.
  if (references <= 10) return true;

  // The demangler reserves stack for each pair of a template and a C++ reference to a template parameter.
  if (reference_types * std::ranges::count(name, 'I') > 2048) return false;
  // An empty pack prints nothing, and the packs of functions nested in functions ('Z') can multiply it.
  const bool has_empty_pack = name.find("JE") != std::string::npos || name.find("IE") != std::string::npos;
  if (has_empty_pack && (std::ranges::count(name, 'Z') > 2 || references > 32)) return false;
  // If the name still parses with those codes masked, they were only letters of identifiers.
  return masked == name || start_of_demangled(masked, 1).has_value();
}

std::string demangled(const std::string& name) {
  const auto plain =
      is_mangled(name) || is_rust_mangled(name) ? start_of_demangled(name, max_name_bytes + 1) : std::nullopt;
  return cut_name(plain ? *plain : name);
}

}  // namespace threadvitals::symbols
