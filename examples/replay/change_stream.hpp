// Stands in for a database's change log: it can be read again from any position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace replay {

inline constexpr std::size_t table_count = 20;
inline constexpr std::size_t hot_table = 0;

struct Change {
  enum class Kind { insert, update, erase };

  /// From 1.
  std::int64_t position = 0;
  std::size_t table = 0;
  Kind kind = Kind::insert;
  std::int64_t row = 0;
  std::int64_t value = 0;
};

inline std::string table_name(std::size_t table) {
  return table == hot_table ? "events" : "table_" + std::to_string(table);
}

/// Four changes in five are to the hot table.
inline Change change_at(std::int64_t position) {
  // A step of SplitMix64.
  std::uint64_t bits = static_cast<std::uint64_t>(position) * 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  bits ^= bits >> 31;
  const auto draw = [&bits](std::uint64_t limit) {
    const std::uint64_t drawn = bits % limit;
    bits /= limit;
    return static_cast<std::int64_t>(drawn);
  };
  const std::size_t table = draw(5) > 0 ? hot_table : 1 + draw(table_count - 1);
  const std::int64_t kind = draw(20);
  return {.position = position,
          .table = table,
          .kind = kind < 5    ? Change::Kind::insert
                  : kind < 19 ? Change::Kind::update
                              : Change::Kind::erase,
          .row = draw(table == hot_table ? 5000 : 200),
          .value = draw(1'000'000)};
}

}  // namespace replay
