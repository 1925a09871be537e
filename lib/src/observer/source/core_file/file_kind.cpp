#include "observer/source/core_file/file_kind.hpp"

#include <elf.h>

#include <array>
#include <utility>

#include "observer/source/registers.hpp"

namespace threadvitals::core_file {
namespace {

/// A field that lies at the same place in the ELF header of every class, in the file's byte order.
unsigned half_word_at(std::string_view start, std::size_t offset) {
  if (start.size() < offset + 2) return 0;
  const unsigned first = static_cast<unsigned char>(start[offset]);
  const unsigned second = static_cast<unsigned char>(start[offset + 1]);
  return start[EI_DATA] == ELFDATA2MSB ? first << 8 | second : second << 8 | first;
}

}  // namespace

bool is_core(std::string_view start) {
  return start.starts_with(ELFMAG) && half_word_at(start, offsetof(Elf64_Ehdr, e_type)) == ET_CORE;
}

std::string_view compressor_of(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> magic_numbers{
      {{"\x28\xb5\x2f\xfd", "zstd"},
       {"\x04\x22\x4d\x18", "lz4"},
       {"\xfd\x37\x7a\x58\x5a", "xz"},
       {"\x1f\x8b", "gzip"},
       {"BZh", "bzip2"}}};
  for (const auto& [magic, program] : magic_numbers) {
    if (start.starts_with(magic)) return program;
  }
  return {};
}

std::string why_not_a_core(const std::string& path, std::string_view start) {
  if (start.empty())
    return path + " is empty. Check `ulimit -c` and the disk's free space where it was written.";
  if (const std::string program(compressor_of(start)); !program.empty()) {
    return path + " is compressed with " + program + ". Unpack it first, with `" + program + " -dc " + path +
           " > unpacked.core`, or with `coredumpctl dump -o unpacked.core` if systemd keeps it.";
  }
  if (start.starts_with("ProblemType:")) {
    return path + " is a report of apport. Run `apport-unpack " + path +
           " unpacked`, and give --core unpacked/CoreDump.";
  }
  if (start.starts_with('{')) return path + " is not a core file. For a JSON dump, use `threadvitals show`.";
  if (!start.starts_with(ELFMAG))
    return path + " is not a core file. Give one that the kernel wrote, or make one with `gcore PID`.";
  if (start.size() < sizeof(Elf64_Ehdr))
    return path + " is cut short in its header. Copy it again, or take a new core file.";
  if (!is_core(start)) {
    return path +
           " is a program or a library, not a core file. Give the core file with --core, and its program "
           "with "
           "--executable.";
  }
  const std::string limit = ", and only those of x86-64 and AArch64 are read. Use gdb for it.";
  if (start[EI_CLASS] != ELFCLASS64) return path + " is the core file of a 32-bit process" + limit;
  const unsigned machine = half_word_at(start, offsetof(Elf64_Ehdr, e_machine));
  const std::string other = path + " is a core file of another architecture (";
  if ((machine != EM_X86_64 && machine != EM_AARCH64) || start[EI_DATA] != ELFDATA2LSB)
    return other + "ELF machine " + std::to_string(machine) + ')' + limit;
  if (source::architecture_supported && machine == source::elf_machine) return "";
  return other + (machine == EM_AARCH64 ? "AArch64" : "x86-64") +
         "). Read it with threadvitals on such a machine, or use gdb for it.";
}

}  // namespace threadvitals::core_file
