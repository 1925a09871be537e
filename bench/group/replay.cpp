// The replay example's stream and store: what merging gains, and what the hot table costs the quiet ones.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <deque>
#include <thread>

#include <threadvitals/executor_group.hpp>

#include "interleaved.hpp"
#include "replay/read_store.hpp"
#include "support/scratch_folder.hpp"

namespace {

namespace tv = threadvitals;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using replay::Change;

constexpr std::size_t lanes = 4;

/// Empty tables, with every lane's connections open.
class Store {
 public:
  Store() {
    while (connections_.size() < lanes) {
      replay::ReadStore& store = connections_.emplace_back(folder_.path());
      for (std::size_t table = 0; table < replay::table_count; ++table) store[table];
    }
  }

  void apply(tv::Batch<Change> batch) {
    connections_[batch.lane][batch.messages[0].table].apply(batch.messages);
  }

  /// Positions go on from run to run, so that no change is passed over.
  Change next() { return replay::change_at(++position_); }
  Change next_where(bool hot) {
    for (;;) {
      if (const Change change = next(); (change.table == replay::hot_table) == hot) return change;
    }
  }

 private:
  tv::test::ScratchFolder folder_;
  std::deque<replay::ReadStore> connections_;
  std::atomic<std::int64_t> position_{0};
};

tv::GroupOptions options_with(std::size_t max_batch) {
  return {.lanes = lanes, .queue_capacity = 4096, .max_batch = max_batch};
}

void send(tv::ExecutorGroup<Change>& group, const Change& change) {
  group.execute(replay::table_name(change.table), change);
}

double changes_a_second(Store& store, std::size_t max_batch) {
  const std::size_t changes = std::min<std::size_t>(max_batch * 300, 100'000);
  tv::ExecutorGroup<Change> group(options_with(max_batch),
                                  [&](tv::Batch<Change> batch) { store.apply(batch); });
  return static_cast<double>(changes) / tv::bench::seconds_of([&] {
           for (std::size_t i = 0; i < changes; ++i) send(group, store.next());
           if (!group.flush()) std::abort();
         });
}

enum class Hot { absent, bursts, flat_out };

/// Adds the milliseconds from each quiet change's submission to its commit.
void measure_latency(Store& store, Hot hot, std::vector<double>& latencies) {
  std::array<std::deque<Clock::time_point>, replay::table_count> sent;
  std::mutex mutex;
  tv::ExecutorGroup<Change> group(options_with(1024), [&](tv::Batch<Change> batch) {
    store.apply(batch);
    const Clock::time_point now = Clock::now();
    if (batch.messages[0].table == replay::hot_table) return;
    const std::lock_guard lock(mutex);
    for (const Change& change : batch.messages) {
      latencies.push_back(
          std::chrono::duration<double, std::milli>(now - sent.at(change.table).front()).count());
      sent.at(change.table).pop_front();
    }
  });
  const std::jthread hot_reader([&](const std::stop_token& stop) {
    while (hot == Hot::flat_out && !stop.stop_requested()) send(group, store.next_where(true));
  });
  Clock::time_point due = Clock::now();
  for (int tick = 0; tick < 150; ++tick) {
    std::this_thread::sleep_until(due += 5ms);
    const Change change = store.next_where(false);
    {
      // From before the burst, so that any time for which that holds the reader up counts too.
      const std::lock_guard lock(mutex);
      sent.at(change.table).push_back(Clock::now());
    }
    for (int i = 0; hot == Hot::bursts && tick % 10 == 0 && i < 2000; ++i)
      send(group, store.next_where(true));
    send(group, change);
  }
}

}  // namespace

int main() {
  Store store;
  std::printf("20 SQLite databases in %s, each commit synced; %zu lanes\n\n",
              std::filesystem::temp_directory_path().c_str(), lanes);
  std::puts("| max_batch | Changes a second | Gain |\n|---|---|---|");
  const std::array<std::size_t, 3> sizes{1, 32, 1024};
  const auto with = [&](std::size_t size) {
    return [&store, size] { return changes_a_second(store, size); };
  };
  const auto rates = tv::bench::interleaved({with(sizes[0]), with(sizes[1]), with(sizes[2])});
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    std::printf("| %zu | %.0f | %.1fx |\n", sizes.at(i), rates[i], rates[i] / rates[0]);
  }

  std::array<std::vector<double>, 3> latencies;
  for (int round = 0; round < tv::bench::rounds; ++round) {
    for (const Hot hot : {Hot::absent, Hot::bursts, Hot::flat_out}) {
      measure_latency(store, hot, latencies.at(static_cast<std::size_t>(hot)));
    }
  }
  std::puts(
      "\n| The 19 quiet tables, 200 changes a second; the hot one | p50 to commit, ms | p99, ms "
      "|\n|---|---|---|");
  const std::array names{"absent", "in bursts of 2,000, from the same reader",
                         "flat out, from a reader of its own"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::vector<double>& values = latencies.at(i);
    std::sort(values.begin(), values.end());
    std::printf("| %s | %.2f | %.2f |\n", names.at(i), values[values.size() / 2],
                values[values.size() * 99 / 100]);
  }
}
