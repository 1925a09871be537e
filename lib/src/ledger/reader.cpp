#include "ledger/reader.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

namespace threadvitals::ledger {

Reader::Fetch Reader::fetch_from(std::span<const std::byte> memory) {
  return [memory](std::size_t offset, std::span<Word> words) {
    if (offset + words.size_bytes() <= memory.size()) {
      copy_words(reinterpret_cast<const Word*>(memory.data() + offset), words);
    } else {
      std::fill(words.begin(), words.end(), Word{});
    }
  };
}

Reader::Reader(Fetch fetch, std::int64_t clock_offset_ns) : fetch_(std::move(fetch)) {
  const Header copy = header();
  if (copy.magic.bits != format_magic) throw std::runtime_error("its ledger is damaged: wrong magic number");
  if (copy.version.bits < format_version) {
    throw std::runtime_error(
        "its ledger is too old: it links threadvitals 0.1, whose pools this release cannot read. Rebuild the "
        "program with a later "
        "release to see its pools. Its threads are still watched");
  }
  if (copy.version.bits > format_version) {
    throw std::runtime_error("its ledger has version " + std::to_string(copy.version.bits) +
                             ", and this release reads up to version " + std::to_string(format_version) +
                             ". Upgrade the agent to at least the release that the program links");
  }
  clock_ = {ClockKind{copy.clock.bits}, copy.ticks_per_second.bits};
  if (clock_.kind > ClockKind::tsc || clock_.ticks_per_second < 1'000'000) {
    throw std::runtime_error("its ledger is damaged: unknown clock");
  }
  if (clock_.kind == ClockKind::monotonic) offset_ticks_ = clock_offset_ns;
}

Header Reader::header() const {
  Header copy{};
  fetch_(0, words_of(copy));
  return copy;
}

Word Reader::word_at(std::size_t offset) const {
  Word word{};
  fetch_(offset, words_of(word));
  return word;
}

std::vector<WorkerRecord> Reader::slots_from(std::uint64_t link, std::vector<bool>& seen) const {
  std::vector<WorkerRecord> slots;
  for (; link != 0 && link <= max_workers && !seen[link - 1]; link = slots.back().next.bits) {
    seen[link - 1] = true;
    const std::size_t base = offsetof(Layout, workers) + (link - 1) * sizeof(WorkerRecord);
    slots.push_back(
        copy_worker([&](std::size_t offset, std::span<Word> words) { fetch_(base + offset, words); }));
  }
  return slots;
}

std::vector<KeyReading> Reader::keys_from(std::uint64_t link, std::uint64_t now) const {
  std::vector<KeyReading> keys;
  if (link == 0 || link > max_key_tables) return keys;
  for (std::size_t index = 0; index < max_listed_keys; ++index) {
    const std::size_t base =
        offsetof(Layout, key_tables) + (link - 1) * sizeof(KeyTable) + index * sizeof(KeyRecord);
    KeyRecord copy{};
    fetch_(base, words_of(copy));
    // A record that is given to another key during the copy is skipped: its old key was the shallowest.
    if (copy.queued.bits > 0 && copy.version.bits % 2 == 0 && word_at(base).bits == copy.version.bits) {
      keys.push_back(read_key(copy, now));
    }
  }
  return keys;
}

std::vector<KindReading> Reader::kinds_from(std::uint64_t link, std::size_t& records_left) const {
  std::vector<KindReading> kinds;
  KindRecord copy{};
  for (; link != 0 && link <= max_kinds && kinds.size() <= max_pool_kinds && records_left > 0;
       link = copy.next.bits, --records_left) {
    fetch_(offsetof(Layout, kinds) + (link - 1) * sizeof(KindRecord), words_of(copy));
    kinds.push_back(read_kind(copy));
  }
  return kinds;
}

std::vector<PoolReading> Reader::pools(std::optional<std::uint64_t> fixed_now) const {
  std::vector<PoolReading> pools;
  // Each slot is read at most once, even if corrupt links form a cycle.
  std::vector<bool> seen(max_workers);
  std::size_t key_tables = 0;
  std::size_t kinds_left = max_kinds;
  const std::size_t used = std::min(header().pools_used.bits, max_pools);
  for (std::size_t index = 0; index < used; ++index) {
    const std::size_t base = offsetof(Layout, pools) + index * sizeof(PoolRecord);
    const std::uint64_t id = word_at(base).bits;
    if (id == 0) continue;
    const PoolRecord pool =
        copy_pool([&](std::size_t offset, std::span<Word> words) { fetch_(base + offset, words); });
    const std::uint64_t now = fixed_now ? *fixed_now : clock_.now() + offset_ticks_;
    std::vector<bool> seen_before = seen;
    const std::vector<WorkerRecord> slots = slots_from(pool.first_worker.bits, seen);
    std::vector<KeyReading> keys;
    if (const std::uint64_t link = pool.group.key_table.bits; link != 0 && key_tables++ < max_key_tables) {
      keys = keys_from(link, now);
    }
    std::vector<KindReading> kinds = kinds_from(pool.first_kind.bits, kinds_left);
    if (word_at(base).bits != id) {
      // The pool ended during the copy, and its slots may belong to another pool by now.
      seen = std::move(seen_before);
    } else if (PoolKind{pool.kind.bits} <= PoolKind::group &&
               PoolState{pool.state.bits} <= PoolState::terminated) {
      PoolReading& reading = pools.emplace_back(read_pool(pool, slots, now));
      if (reading.group) reading.group->keys = std::move(keys);
      reading.kinds = std::move(kinds);
    }
  }
  auto before = std::exchange(shown_of_probes_, {});
  for (PoolReading& pool : pools) {
    Counts& counts = pool.counts;
    if (counts.kind != PoolKind::probe) continue;
    counts.submitted = std::max(counts.submitted, before[counts.id].submitted);
    counts.dropped = std::max(counts.dropped, before[counts.id].dropped);
    shown_of_probes_[counts.id] = {counts.submitted, counts.dropped};
  }
  std::sort(pools.begin(), pools.end(),
            [](const auto& a, const auto& b) { return a.counts.id < b.counts.id; });
  return pools;
}

template <class Event, class Ring>
std::vector<Event> Reader::new_events(std::size_t ring, std::uint64_t& cursor) const {
  constexpr std::size_t capacity = sizeof(Ring::words) / sizeof(Word);
  const std::uint64_t end = word_at(ring + offsetof(Ring, end)).bits;
  const std::uint64_t unread = end - std::exchange(cursor, end);
  if (unread == 0) return {};

  std::vector<Word> copy(std::min({unread, end, capacity}));
  const std::uint64_t first = end - copy.size();
  const std::size_t before_wrap = std::min(copy.size(), capacity - first % capacity);
  const std::size_t words = ring + offsetof(Ring, words);
  fetch_(words + first % capacity * sizeof(Word), std::span(copy).first(before_wrap));
  fetch_(words, std::span(copy).subspan(before_wrap));

  // Read after the copy: whatever lies before it may have been overwritten under us.
  const std::uint64_t start = std::max(first, word_at(ring + offsetof(Ring, oldest)).bits);
  std::span<const Word> rest = std::span(copy).subspan(std::min(start - first, copy.size()));
  std::vector<Event> events;
  while (!rest.empty() && rest[0].bits < rest.size()) {
    if (Event event; decode(rest.subspan(1, rest[0].bits), event)) events.push_back(std::move(event));
    rest = rest.subspan(1 + rest[0].bits);
  }
  return events;
}

std::vector<ExhaustionEvent> Reader::new_exhaustions() {
  return new_events<ExhaustionEvent, decltype(Layout::exhaustions)>(offsetof(Layout, exhaustions),
                                                                    exhaustions_read_);
}

std::vector<DeathEvent> Reader::new_deaths() {
  return new_events<DeathEvent, decltype(Layout::deaths)>(offsetof(Layout, deaths), deaths_read_);
}

}  // namespace threadvitals::ledger
