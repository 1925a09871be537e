#include "ledger/version1.hpp"

#include <algorithm>
#include <utility>

namespace threadvitals::ledger {
namespace {

constexpr std::size_t old_workers = 12'321'152;
constexpr std::size_t old_worker_size = 640;
constexpr std::size_t old_key_tables = old_workers + max_workers * old_worker_size;
static_assert(offsetof(Layout, workers) == old_workers, "all that comes before the workers is unchanged");

/// `within` is an offset in today's record.
void fetch_old_worker(const Reader::Fetch& fetch, std::size_t index, std::size_t within,
                      std::span<Word> words) {
  constexpr std::size_t old_part = offsetof(WorkerRecord, queued_serial);
  const std::size_t first = std::max(within, old_part);
  const std::size_t end = std::min(within + words.size_bytes(), offsetof(WorkerRecord, context));
  if (first >= end) return;
  fetch(old_workers + index * old_worker_size + (first - old_part),
        words.subspan((first - within) / sizeof(Word), (end - first) / sizeof(Word)));
}

}  // namespace

Reader::Fetch in_current_layout(Reader::Fetch fetch) {
  Word version{};
  fetch(offsetof(Header, version), words_of(version));
  if (version.bits != 1) return fetch;
  return [fetch = std::move(fetch)](std::size_t offset, std::span<Word> words) {
    if (offset < old_workers) return fetch(offset, words);
    std::fill(words.begin(), words.end(), Word{});
    if (offset < offsetof(Layout, key_tables)) {
      const std::size_t within = offset - old_workers;
      fetch_old_worker(fetch, within / sizeof(WorkerRecord), within % sizeof(WorkerRecord), words);
    } else if (offset < offsetof(Layout, kinds)) {
      fetch(old_key_tables + (offset - offsetof(Layout, key_tables)), words);
    }
  };
}

}  // namespace threadvitals::ledger
