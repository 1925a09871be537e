// A ledger that its process corrupts while it is being watched.
//
// A ledger is tens of megabytes, so the input is a list of changes to a sound one: a byte for the record, two
// for the word in it, and the word's new value. A record past the last has the ledger read instead.

#include <cmath>
#include <memory>
#include <set>
#include <stdexcept>

#include "fuzz/harness.hpp"
#include "ledger/reader.hpp"
#include "observer/render/printable.hpp"
#include "observer/snapshot/pools/pool_source.hpp"

namespace threadvitals::fuzz {
namespace {

template <class Ring, class Event>
void post_to(Ring& ring, const Event& event) {
  const std::vector<ledger::Word> words = ledger::encode(event);
  // Zeroes would be read as so many empty records, which is slow and finds nothing.
  std::fill(std::begin(ring.words), std::end(ring.words), ledger::Word{ledger::none});
  ring.words[0].set(words.size());
  std::copy(words.begin(), words.end(), ring.words + 1);
  ring.end.set(1 + words.size());
}

/// Two pools with two busy workers each, and an event in each ring.
std::unique_ptr<ledger::Layout> sound_ledger() {
  auto layout = std::make_unique<ledger::Layout>();
  layout->header = {.magic = {ledger::format_magic},
                    .version = {ledger::format_version},
                    .ticks_per_second = {1'000'000'000},
                    .pools_used = {2}};
  for (std::uint64_t i = 0; i < 2; ++i) {
    layout->pools[i] = {
        .id = {i + 1}, .kind = {i}, .first_worker = {2 * i + 1}, .threads = {2}, .tail = {20}};
    layout->pools[i].name.set("orders");
  }
  for (std::uint64_t i = 0; i < 4; ++i) {
    layout->workers[i] = {.queued_serial = {1}, .occupied = {1}, .next = {i % 2 == 0 ? i + 2 : 0}};
    layout->workers[i].label.set("price cart");
  }
  const ledger::WorkerReading worker{7, ledger::TaskReading{"price cart"}};
  post_to(layout->exhaustions, ledger::ExhaustionEvent{.pool = "orders", .workers = {worker}});
  post_to(layout->deaths, ledger::DeathEvent{.pool = "orders", .worker = worker, .exception_type = "int"});
  return layout;
}

/// The last records and the ends of the rings are there for the reader's bounds.
std::vector<std::span<ledger::Word>> records_of(ledger::Layout& layout) {
  using ledger::words_of;
  return {words_of(layout.header),
          words_of(layout.exhaustions).first(64),
          words_of(layout.deaths).first(32),
          words_of(layout.pools[0]),
          words_of(layout.pools[1]),
          words_of(layout.pools[2]),
          words_of(layout.workers[0]),
          words_of(layout.workers[1]),
          words_of(layout.workers[2]),
          words_of(layout.workers[3]),
          words_of(layout.pools[ledger::max_pools - 1]),
          words_of(layout.workers[ledger::max_workers - 1]),
          std::span(layout.exhaustions.words).last(8),
          std::span(layout.deaths.words).last(8)};
}

void check_reading(snapshot::PoolSource& source) {
  std::set<std::string> names;
  for (const model::Pool& pool : source.sample(base::Clock::now()).pools) {
    require(names.insert(pool.name).second, "no two pools share a name");
    require(!pool.name.empty() && render::valid_utf8(pool.name) == pool.name, "a name can be a label");
    for (const double seconds : {pool.busy_seconds, pool.oldest_queued_seconds, pool.oldest_running_seconds,
                                 pool.wait.sum_seconds, pool.run.sum_seconds}) {
      require(seconds >= 0 && std::isfinite(seconds), "a time is a number");
    }
  }
  const snapshot::PoolSource::Events events = source.take_events();
  for (const model::WorkerDeath& death : events.deaths) {
    require(death.cause <= model::WorkerDeath::Cause::vanished, "a death has a known cause");
  }
}

/// A source reports only the events after its start, so a reader of its own takes the earlier ones.
void read_afresh(std::span<const std::byte> memory) try {
  ledger::Reader reader(ledger::Reader::fetch_from(memory));
  require(reader.pools().size() <= ledger::max_pools, "pools are bounded");
  reader.new_exhaustions();
  reader.new_deaths();
} catch (const std::runtime_error& error) {
  require(std::string_view(error.what()).starts_with("its ledger"), "a refusal names the ledger");
}

}  // namespace

void ledger_bytes(std::string_view input) {
  static const auto layout = sound_ledger();
  static const auto records = records_of(*layout);
  const auto memory = std::as_bytes(std::span(layout.get(), 1));

  const auto source = snapshot::PoolSource::of_memory(memory);
  std::vector<std::pair<ledger::Word*, ledger::Word>> originals;
  for (int readings = 0; !input.empty() && readings < 4;) {
    const std::size_t record = take<std::uint8_t>(input) % (records.size() + 1);
    if (record == records.size()) {
      check_reading(*source);
      ++readings;
      continue;
    }
    ledger::Word& word = records[record][take<std::uint16_t>(input) % records[record].size()];
    originals.emplace_back(&word, word);
    word = take<ledger::Word>(input);
  }
  check_reading(*source);
  read_afresh(memory);
  for (; !originals.empty(); originals.pop_back()) *originals.back().first = originals.back().second;
}

}  // namespace threadvitals::fuzz
