// Replays a change stream into SQLite: each table in order, tables side by side, many changes to a commit.
// Kill it at any time, and run it again with the same folder.
//
//   replay FOLDER [CHANGES]
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <deque>
#include <string_view>

#include <threadvitals/executor_group.hpp>
#include <threadvitals/monitor.hpp>

#include "read_store.hpp"

namespace replay {
namespace {

namespace tv = threadvitals;
using namespace std::chrono_literals;

/// A locked database may be free in a moment. A full disk needs a person.
tv::Recovery retry_then_halt(const tv::Failure<Change>& failure) {
  if (failure.attempt < 4) return tv::Recovery::retry(50ms * failure.attempt);
  try {
    std::rethrow_exception(failure.error);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "replay: %s\n", error.what());
  }
  return tv::Recovery::halt();
}

void replay_to(std::int64_t end, const std::filesystem::path& folder) {
  PositionedDatabase checkpoint(folder / "checkpoint.db");
  const std::int64_t start = checkpoint.position();
  std::printf("starting after change %" PRId64 "\n", start);

  const tv::GroupOptions options{.name = "replay", .lanes = 4, .queue_capacity = 4096, .max_batch = 1024};
  std::deque<ReadStore> connections;
  while (connections.size() < options.lanes) connections.emplace_back(folder);
  tv::ExecutorGroup<Change> group(
      options,
      [&](tv::Batch<Change> batch) {
        connections[batch.lane][batch.messages[0].table].apply(batch.messages);
      },
      retry_then_halt);

  // The group numbers messages from 1, in the order in which this one reader gives them.
  const auto save_checkpoint = [&] {
    const auto done = start + static_cast<std::int64_t>(group.completed_through());
    checkpoint.set_position(done);
    std::printf("checkpoint %" PRId64 "\n", done);
  };
  for (std::int64_t position = start + 1; position <= end; ++position) {
    const Change change = change_at(position);
    // A halted table's queue fills up, and then only a timed wait comes back.
    std::optional<std::uint64_t> number;
    do {
      number = group.try_execute_for(table_name(change.table), change, 5s);
    } while (!number && group.halted_keys().empty());
    if (!number) break;
    if (position % 10'000 == 0) save_checkpoint();
  }
  const bool complete = group.flush();
  save_checkpoint();
  if (complete) return;
  const auto left = group.shutdown_now();
  throw std::runtime_error("table " + left.begin()->first +
                           " is halted. Remove the cause, and run this again");
}

/// Applies the stream on one thread, to databases in memory, and compares.
bool equals_serial_replay(const std::filesystem::path& folder, std::int64_t end) {
  std::deque<Table> serial;
  while (serial.size() < table_count) serial.emplace_back(":memory:");
  for (std::int64_t position = 1; position <= end;) {
    std::array<std::vector<Change>, table_count> chunk;
    for (int i = 0; i < 10'000 && position <= end; ++i) {
      const Change change = change_at(position++);
      chunk.at(change.table).push_back(change);
    }
    for (std::size_t table = 0; table < table_count; ++table) serial[table].apply(chunk.at(table));
  }
  ReadStore store(folder);
  for (std::size_t table = 0; table < table_count; ++table) {
    if (store[table].contents() != serial[table].contents()) return false;
  }
  return true;
}

}  // namespace
}  // namespace replay

int main(int count, char** arguments) try {
  const std::string_view wanted = count > 2 ? arguments[2] : "2000000";
  std::int64_t end = -1;
  if (count < 2 || count > 3 || arguments[1][0] == '-' ||
      std::from_chars(wanted.begin(), wanted.end(), end).ptr != wanted.end() || end < 0) {
    std::fputs("usage: replay FOLDER [CHANGES]    CHANGES is a whole number, by default 2000000\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const std::filesystem::path folder = arguments[1];
  std::filesystem::create_directories(folder);
  // A run that was killed may have got further than is asked for now. This also makes the tables.
  for (std::size_t table = 0; table < replay::table_count; ++table) {
    end = std::max(end, replay::ReadStore(folder)[table].position());
  }

  const threadvitals::Monitor monitor;
  replay::replay_to(end, folder);
  const bool equal = replay::equals_serial_replay(folder, end);
  std::printf("%" PRId64 " changes: %s a serial replay\n", end, equal ? "equal to" : "DIFFERENT from");
  return equal ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "replay: %s\n", error.what());
  return 1;
}
