// As much of SQLite as the example needs, with exceptions for errors.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace replay {

/// One connection, for one thread at a time.
class Database {
 public:
  explicit Database(std::string path) : path_(std::move(path)) {
    sqlite3* opened = nullptr;
    const int result = sqlite3_open(path_.c_str(), &opened);
    connection_.reset(opened);
    check(result);
    sqlite3_busy_timeout(opened, 10'000);
    run("PRAGMA journal_mode = WAL");
    // A source may forget what is acknowledged, so a commit has to be on the disk.
    run("PRAGMA synchronous = FULL");
  }

  /// Returns every column of every row.
  std::vector<std::int64_t> run(const std::string& sql, std::initializer_list<std::int64_t> parameters = {}) {
    Statement& kept = statements_[sql];
    if (!kept) {
      sqlite3_stmt* prepared = nullptr;
      check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr));
      kept.reset(prepared);
    }
    int index = 0;
    for (const std::int64_t parameter : parameters) check(sqlite3_bind_int64(kept.get(), ++index, parameter));
    std::vector<std::int64_t> values;
    while (sqlite3_step(kept.get()) == SQLITE_ROW) {
      for (int column = 0; column < sqlite3_column_count(kept.get()); ++column) {
        values.push_back(sqlite3_column_int64(kept.get(), column));
      }
    }
    check(sqlite3_reset(kept.get()));
    return values;
  }

  template <class Work>
  void transaction(Work work) {
    run("BEGIN IMMEDIATE");
    try {
      work();
      run("COMMIT");
    } catch (...) {
      sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

 private:
  struct Close {
    void operator()(sqlite3* connection) const { sqlite3_close(connection); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Close>;

  void check(int result) const {
    if (result != SQLITE_OK) throw std::runtime_error(path_ + ": " + sqlite3_errmsg(connection_.get()));
  }

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, Statement> statements_;
};

}  // namespace replay
