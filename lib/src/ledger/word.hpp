#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace threadvitals::ledger {

/// Eight shared bytes. Unlike std::atomic it can be copied, so a reader works on copies of whole records.
///
/// Every store releases and every load acquires. That orders a record's fields without fences, and is
/// free on x86-64. The parentheses keep the built-ins from the macros of wrapped_atomics.hpp.
struct Word {
  std::uint64_t bits;

  [[gnu::always_inline]] std::uint64_t get() const noexcept {
    return (__atomic_load_n)(&bits, __ATOMIC_ACQUIRE);
  }
  [[gnu::always_inline]] void set(std::uint64_t value) noexcept {
    (__atomic_store_n)(&bits, value, __ATOMIC_RELEASE);
  }

  /// For a word with one writer at a time.
  [[gnu::always_inline]] void bump(std::uint64_t amount = 1) noexcept { set(get() + amount); }

  /// Sums of ticks are doubles: the waits of a deep queue would overflow an integer within days.
  [[gnu::always_inline]] double real() const noexcept { return std::bit_cast<double>(get()); }
  [[gnu::always_inline]] void bump_real(std::uint64_t amount) noexcept {
    set(std::bit_cast<std::uint64_t>(real() + static_cast<double>(static_cast<std::int64_t>(amount))));
  }

  /// Sequentially consistent, for words with many writers.
  std::uint64_t load() const noexcept { return (__atomic_load_n)(&bits, __ATOMIC_SEQ_CST); }
  std::uint64_t add(std::uint64_t amount = 1) noexcept {
    return (__atomic_fetch_add)(&bits, amount, __ATOMIC_SEQ_CST);
  }
  void add_real(std::uint64_t amount) noexcept {
    const auto plus = [&](std::uint64_t old) {
      return std::bit_cast<std::uint64_t>(std::bit_cast<double>(old) + static_cast<double>(amount));
    };
    for (std::uint64_t old = get(); !replace(old, plus(old));) old = get();
  }
  void raise(std::uint64_t flag) noexcept { (__atomic_fetch_or)(&bits, flag, __ATOMIC_SEQ_CST); }
  void lower(std::uint64_t flag) noexcept { (__atomic_fetch_and)(&bits, ~flag, __ATOMIC_SEQ_CST); }
  bool replace(std::uint64_t expected, std::uint64_t value) noexcept {
    return (__atomic_compare_exchange_n)(&bits, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  }
};

template <class Record>
auto words_of(Record& record) {
  static_assert(std::is_trivially_copyable_v<Record> && sizeof(Record) % sizeof(Word) == 0);
  using Element = std::conditional_t<std::is_const_v<Record>, const Word, Word>;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a record may be one word
  return std::span<Element>(reinterpret_cast<Element*>(&record), sizeof(Record) / sizeof(Word));
}

/// Copies in order of address, which the layout's comments rely on.
inline void copy_words(const Word* from, std::span<Word> to) noexcept {
  for (Word& word : to) word.set((from++)->get());
}

/// Passes on the text eight bytes at a time, the last ones padded with zeros.
template <class Take>
[[gnu::always_inline]] inline void for_each_word(std::string_view text, Take take) noexcept {
  const auto at = [&](std::size_t offset, auto bits) -> std::uint64_t {
    std::memcpy(&bits, text.data() + offset, sizeof bits);
    return bits;
  };
  // The last word is put together from loads that overlap, as a loop over its bytes would take longer.
  const std::size_t size = text.size();
  if (size >= 8) {
    std::size_t offset = 0;
    for (; offset + 8 < size; offset += 8) take(at(offset, std::uint64_t{}));
    take(at(size - 8, std::uint64_t{}) >> 8 * (offset + 8 - size));
  } else if (size >= 4) {
    take(at(0, std::uint32_t{}) | at(size - 4, std::uint32_t{}) << 8 * (size - 4));
  } else if (size > 0) {
    const auto byte = [&](std::size_t offset) { return at(offset, std::uint8_t{}) << 8 * offset; };
    take(byte(0) | byte(size / 2) | byte(size - 1));
  }
}

/// At most `Capacity` bytes of any kind.
template <std::size_t Capacity>
struct Text {
  static_assert(Capacity % sizeof(Word) == 0);
  Word size;
  Word words[Capacity / sizeof(Word)];

  [[gnu::always_inline]] void set(std::string_view text) noexcept {
    text = text.substr(0, Capacity);
    size.set(text.size());
    Word* to = words;
    for_each_word(text, [&](std::uint64_t bits) { (to++)->set(bits); });
  }

  /// Call these only on a copy of the record, on the thread that writes it, or once it no longer changes.
  std::string_view view() const noexcept {
    return {reinterpret_cast<const char*>(words), size.bits < Capacity ? size.bits : Capacity};
  }
  std::string get() const { return std::string(view()); }
};

static_assert(std::endian::native == std::endian::little);

}  // namespace threadvitals::ledger
