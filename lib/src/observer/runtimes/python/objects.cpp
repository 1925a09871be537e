#include "observer/runtimes/python/objects.hpp"

#include <utf8.h>

#include <algorithm>
#include <iterator>
#include <limits>

namespace threadvitals::runtimes::python {
namespace {

// In PyObject, PyVarObject, PyTypeObject and PyDictObject.
constexpr std::uint64_t type_offset = 8, size_offset = 16, type_name_offset = 24, basic_size_offset = 32;
constexpr std::uint64_t type_flags_offset = 168, keys_offset = 32, values_offset = 40;

void append_character(std::string& text, std::uint32_t character) {
  // Python keeps each byte of a file's name that is not UTF-8 as a lone surrogate.
  if (character >= 0xdc80 && character <= 0xdcff) return text.push_back(static_cast<char>(character));
  const bool is_valid = character < 0xd800 || (character > 0xdfff && character <= 0x10ffff);
  utf8::append(is_valid ? character : 0xfffd, std::back_inserter(text));
}

/// Six bits a byte, the lowest first, and then the sign in the lowest bit of all.
std::int64_t signed_number(std::span<const std::uint8_t> bytes) {
  std::int64_t value = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 6); ++i) {
    value |= std::int64_t{bytes[i] & 63} << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

}  // namespace

bool Objects::spend(std::size_t bytes) {
  allowance_ -= std::min(allowance_, bytes);
  return allowance_ > 0;
}

std::size_t Objects::read(std::uint64_t address, std::span<std::byte> into) {
  constexpr std::uint64_t first_page = 4096, cost_of_a_call = 256;
  return address >= first_page && spend(into.size() + cost_of_a_call) ? memory_.read(address, into) : 0;
}

Record Objects::record(std::uint64_t address) {
  Record record;
  read(address, record.bytes);
  return record;
}

std::uint64_t Objects::word(std::uint64_t address) {
  std::uint64_t value = 0;
  return read(address, std::as_writable_bytes(std::span(&value, 1))) == sizeof value ? value : 0;
}

const std::string& Objects::type_of(const Record& object) {
  const auto [entry, is_new] = type_names_.try_emplace(object.at(type_offset));
  if (is_new) {
    std::array<char, 32> name{};
    read(word(entry->first + type_name_offset), std::as_writable_bytes(std::span(name)));
    entry->second.assign(name.begin(), std::ranges::find(name, '\0'));
  }
  return entry->second;
}

std::optional<std::string> Objects::text(std::uint64_t address, std::size_t most_bytes) {
  const Record string = record(address);
  constexpr std::uint64_t state_offset = 32;
  constexpr unsigned compact = 0x20, ascii = 0x40;
  const unsigned state = string.at<std::uint8_t>(state_offset);
  const std::size_t width = state >> 2 & 7;
  if (type_of(string) != "str" || (state & compact) == 0 || (width != 1 && width != 2 && width != 4))
    return std::nullopt;
  const std::uint64_t header = (state & ascii) != 0 ? layout_.ascii_header : layout_.unicode_header;
  std::vector<std::byte> data(std::min<std::uint64_t>(string.at(size_offset), most_bytes) * width);
  if (header + data.size() <= string.bytes.size()) {
    std::copy_n(&string.bytes[header], data.size(), data.begin());
  } else if (read(address + header, data) != data.size()) {
    return std::nullopt;
  }
  std::string text;
  for (std::size_t at = 0; at < data.size() && text.size() < most_bytes; at += width) {
    std::uint32_t character = 0;
    std::memcpy(&character, &data[at], width);
    append_character(text, character);
  }
  return text;
}

std::optional<std::vector<std::uint8_t>> Objects::bytes(std::uint64_t address) {
  constexpr std::uint64_t header = 32, longest = 4 << 20;
  const Record object = record(address);
  if (type_of(object) != "bytes" || object.at(size_offset) > longest || !spend(object.at(size_offset)))
    return std::nullopt;
  std::vector<std::uint8_t> data(object.at(size_offset));
  if (read(address + header, std::as_writable_bytes(std::span(data))) != data.size()) return std::nullopt;
  return data;
}

std::vector<Objects::Entry> Objects::entries_of_keys(std::uint64_t keys) {
  // PyDictKeysObject: a header, a hash table, and the entries in the order of their insertion.
  constexpr std::uint64_t log_of_table = 9, kind = 10, count = 24, header = 32, most_entries = 1 << 17;
  const Record head = record(keys);
  const std::size_t words_each = head.at<std::uint8_t>(kind) == 0 ? 3 : 2;
  if (head.at(count) > most_entries || head.at<std::uint8_t>(log_of_table) > 24) return {};
  std::vector<std::uint64_t> words(head.at(count) * words_each);
  const std::uint64_t start = keys + header + (std::uint64_t{1} << head.at<std::uint8_t>(log_of_table));
  words.resize(read(start, std::as_writable_bytes(std::span(words))) / 8);
  std::vector<Entry> entries;
  for (std::size_t end = words_each; end <= words.size(); end += words_each)
    entries.push_back({words_each == 3 ? words[end - 3] : 0, words[end - 2], words[end - 1]});
  return entries;
}

std::vector<Objects::Entry> Objects::entries(std::uint64_t dictionary) {
  const Record object = record(dictionary);
  return type_of(object) == "dict" ? entries_of_keys(object.at(keys_offset)) : std::vector<Entry>();
}

std::uint64_t Objects::look_up(std::uint64_t keys, std::uint64_t values, std::string_view key) {
  const std::pair place(keys, std::string(key));
  if (const auto known = shared_indexes_.find(place); known != shared_indexes_.end() && values != 0)
    return word(values + 8 * known->second);
  const std::vector<Entry> all = entries_of_keys(keys);
  const auto found =
      std::ranges::find_if(all, [&](const Entry& entry) { return text(entry.key, key.size() + 1) == key; });
  if (found == all.end()) return 0;
  return values == 0 ? found->value : word(values + 8 * (shared_indexes_[place] = found - all.begin()));
}

std::uint64_t Objects::item(std::uint64_t dictionary, std::string_view key) {
  const Record object = record(dictionary);
  if (type_of(object) != "dict") return 0;
  const std::uint64_t values = object.at(values_offset), header = layout_.minor >= 13 ? 8 : 0;
  return look_up(object.at(keys_offset), values != 0 ? values + header : 0, key);
}

// An instance has a bare array of values until somebody asks for its `__dict__`. Each release keeps that
// array in another place.
std::uint64_t Objects::attribute(std::uint64_t instance, std::string_view name) {
  constexpr std::uint64_t inline_values = 1 << 2, managed_dictionary = 1 << 4;
  constexpr std::uint64_t before = 32;
  const Record around = record(instance - before);
  const auto [entry, is_new] = classes_.try_emplace(around.at(before + type_offset));
  Class& type = entry->second;
  if (is_new) {
    const Record header = record(entry->first);
    type = {header.at(type_flags_offset), header.at(basic_size_offset),
            word(entry->first + layout_.cached_keys)};
  }
  if ((type.flags & managed_dictionary) == 0) return 0;
  const std::uint64_t dictionary = around.at(before - 24);
  std::uint64_t values = 0;
  if (layout_.minor == 11) {
    values = around.at(before - 32);
  } else if (layout_.minor == 12) {
    values = dictionary % 2 == 1 ? dictionary + 1 : 0;
  } else if (dictionary == 0 && (type.flags & inline_values) != 0) {
    values = instance + type.basic_size + 8;
  }
  return values != 0 ? look_up(type.shared_keys, values, name) : item(dictionary, name);
}

// An entry's first byte, and no other, has its top bit set. It holds the entry's form, and the number of
// instructions that it covers.
int line_in(std::span<const std::uint8_t> table, int first_line, std::uint64_t index) {
  constexpr int same_line = 10, without_columns = 13, long_form = 14, no_line = 15;
  std::int64_t line = first_line;
  std::uint64_t end = 0;
  for (std::size_t at = 0; at < table.size(); ++at) {
    if (table[at] < 0x80) continue;
    const int form = table[at] >> 3 & 15;
    if (form == without_columns || form == long_form) line += signed_number(table.subspan(at + 1));
    if (form > same_line && form < without_columns) line += form - same_line;
    end += (table[at] & 7U) + 1;
    if (index < end)
      return form == no_line || line < 0 || line > std::numeric_limits<int>::max() ? 0
                                                                                   : static_cast<int>(line);
  }
  return 0;
}

}  // namespace threadvitals::runtimes::python
