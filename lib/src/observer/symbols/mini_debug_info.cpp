#include "observer/symbols/mini_debug_info.hpp"

#include <lzma.h>

#include <atomic>
#include <cstdint>
#include <new>
#include <optional>
#include <span>
#include <vector>

namespace threadvitals::symbols {
namespace {

constexpr std::uint64_t max_packed_bytes = std::uint64_t{16} << 20;
constexpr std::uint64_t max_unpacked_bytes = std::uint64_t{64} << 20;
/// Enough for the dictionary of `xz -9`, of which only as much is touched as is unpacked.
constexpr std::uint64_t max_decoder_bytes = std::uint64_t{66} << 20;
constexpr std::size_t max_kept_bytes = std::size_t{32} << 20;

constexpr const char* is_damaged = "is damaged";
constexpr const char* is_too_large = "is larger than 16 MiB, or than 64 MiB when unpacked";

/// Of all modules, in this process.
constinit std::atomic<std::size_t> all_unpacked_bytes{0};

/// Counts in `all_unpacked_bytes` for as long as it lives.
struct UnpackedFile {
  UnpackedFile(ElfFile unpacked, std::size_t bytes) : file(std::move(unpacked)), size(bytes) {
    all_unpacked_bytes += size;
  }
  UnpackedFile(const UnpackedFile&) = delete;
  UnpackedFile& operator=(const UnpackedFile&) = delete;
  ~UnpackedFile() { all_unpacked_bytes -= size; }

  const ElfFile file;
  const std::size_t size;
};

/// What the index at the end of an xz stream states.
std::optional<std::uint64_t> unpacked_size(std::span<const std::uint8_t> stream) {
  lzma_stream_flags footer{};
  if (stream.size() < LZMA_STREAM_HEADER_SIZE ||
      ::lzma_stream_footer_decode(&footer, stream.last(LZMA_STREAM_HEADER_SIZE).data()) != LZMA_OK) {
    return std::nullopt;
  }
  const std::size_t end = stream.size() - LZMA_STREAM_HEADER_SIZE;
  if (footer.backward_size > end) return std::nullopt;
  std::size_t at = end - footer.backward_size;
  std::uint64_t index_bytes = std::uint64_t{1} << 20;
  lzma_index* index = nullptr;
  if (::lzma_index_buffer_decode(&index, &index_bytes, nullptr, stream.data(), &at, end) != LZMA_OK) {
    return std::nullopt;
  }
  const std::uint64_t size = ::lzma_index_uncompressed_size(index);
  ::lzma_index_end(index, nullptr);
  return size;
}

struct Unpacking {
  std::vector<std::byte> bytes = {};
  std::string problem = {};
};

Unpacking unpack(const ElfFile& binary, const Elf64_Shdr& section) {
  if (section.sh_size > max_packed_bytes) return {.problem = is_too_large};
  std::vector<std::uint8_t> stream(section.sh_size);
  if (!binary.read(section.sh_offset, std::as_writable_bytes(std::span(stream))))
    return {.problem = is_damaged};
  const auto size = unpacked_size(stream);
  if (!size) return {.problem = is_damaged};
  if (*size > max_unpacked_bytes) return {.problem = is_too_large};

  // A stream that holds more than its index states fails when this is full.
  std::vector<std::byte> bytes(*size);
  std::uint64_t decoder_bytes = max_decoder_bytes;
  std::size_t read = 0, written = 0;
  const lzma_ret result =
      ::lzma_stream_buffer_decode(&decoder_bytes, 0, nullptr, stream.data(), &read, stream.size(),
                                  reinterpret_cast<std::uint8_t*>(bytes.data()), &written, bytes.size());
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  if (result == LZMA_MEMLIMIT_ERROR) return {.problem = "needs a dictionary of more than 64 MiB"};
  if (result != LZMA_OK) return {.problem = is_damaged};
  return {.bytes = std::move(bytes)};
}

}  // namespace

std::shared_ptr<const ElfFile> MiniDebugInfo::open(const ElfFile& binary) {
  last_use_ = std::chrono::steady_clock::now();
  if (kept_ || !problem_.empty()) return kept_;
  const auto section = binary.section_named(".gnu_debugdata");
  if (!section) return nullptr;

  Unpacking unpacking = unpack(binary, *section);
  const std::size_t size = unpacking.bytes.size();
  auto file = ElfFile::of_bytes(std::move(unpacking.bytes));
  if (!file) {
    problem_ = unpacking.problem.empty() ? "holds no 64-bit ELF file" : unpacking.problem;
    return nullptr;
  }
  const auto owner = std::make_shared<const UnpackedFile>(std::move(*file), size);
  std::shared_ptr<const ElfFile> unpacked(owner, &owner->file);
  if (all_unpacked_bytes <= max_kept_bytes) kept_ = unpacked;
  return unpacked;
}

void MiniDebugInfo::drop_if_unused() {
  if (kept_ && std::chrono::steady_clock::now() - last_use_ > std::chrono::minutes(1)) kept_.reset();
}

}  // namespace threadvitals::symbols
