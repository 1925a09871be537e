// The read store: one SQLite database for each table, since a database has one writer at a time.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>

#include "change_stream.hpp"
#include "database.hpp"

namespace replay {

/// A database that knows how far into the change stream it is.
class PositionedDatabase : public Database {
 public:
  explicit PositionedDatabase(std::string path) : Database(std::move(path)) {
    run("CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, position INTEGER)");
  }
  std::int64_t position() { return run("SELECT coalesce(max(position), 0) FROM progress").at(0); }
  void set_position(std::int64_t position) { run("REPLACE INTO progress VALUES (1, ?)", {position}); }
};

class Table : public PositionedDatabase {
 public:
  explicit Table(std::string path) : PositionedDatabase(std::move(path)) {
    run("CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, value INTEGER)");
  }

  /// The position is committed with the changes, so those that come again after a crash are passed over.
  void apply(std::span<const Change> changes) {
    transaction([&] {
      const std::int64_t applied = position();
      for (const Change& change : changes) {
        if (change.position > applied) write(change);
      }
      if (!changes.empty() && changes.back().position > applied) set_position(changes.back().position);
    });
  }

  std::vector<std::int64_t> contents() { return run("SELECT id, value FROM records ORDER BY id"); }

 private:
  /// A change that is lost, repeated or out of order leaves other values.
  void write(const Change& change) {
    static const std::array<std::string, 3> statements{
        "INSERT INTO records VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value + ?2",
        "UPDATE records SET value = (value * 31 + ?2) % 1000000007 WHERE id = ?1",
        "DELETE FROM records WHERE id = ?1 AND value % 2 = ?2 % 2"};
    run(statements.at(static_cast<std::size_t>(change.kind)), {change.row, change.value});
  }
};

/// Connections to the tables, opened as they are needed. Each lane has its own.
class ReadStore {
 public:
  explicit ReadStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

  Table& operator[](std::size_t table) {
    std::optional<Table>& connection = tables_.at(table);
    return connection ? *connection : connection.emplace(folder_ / (table_name(table) + ".db"));
  }

 private:
  std::filesystem::path folder_;
  std::array<std::optional<Table>, table_count> tables_;
};

}  // namespace replay
