#include "ledger/event.hpp"

#include <algorithm>
#include <cstring>

namespace threadvitals::ledger {
namespace {

constexpr std::size_t words_for(std::size_t bytes) { return (bytes + sizeof(Word) - 1) / sizeof(Word); }

class Encoder {
 public:
  template <class Plain>
  void plain(const Plain& value) {
    append(&value, sizeof value);
  }
  void flag(bool value) { plain(std::uint64_t{value ? 1U : 0U}); }
  void text(const std::string& value) {
    const std::uint64_t size = std::min(value.size(), max_message_bytes);
    plain(size);
    append(value.data(), size);
  }
  bool present(const std::optional<TaskReading>& task) {
    flag(task.has_value());
    return task.has_value();
  }
  std::span<const WorkerReading> list(const std::vector<WorkerReading>& workers) {
    const std::uint64_t size = std::min(workers.size(), max_event_workers);
    plain(size);
    return {workers.data(), size};
  }

  std::vector<Word> words;

 private:
  void append(const void* bytes, std::size_t size) {
    const std::size_t at = words.size();
    words.resize(at + words_for(size));
    std::memcpy(words.data() + at, bytes, size);
  }
};

/// Past the end it gives zeroes, and remembers that it did.
class Decoder {
 public:
  explicit Decoder(std::span<const Word> words) : rest_(words) {}

  template <class Plain>
  void plain(Plain& value) {
    take(&value, sizeof value);
  }
  void flag(bool& value) { value = bounded(1) == 1; }
  void text(std::string& value) {
    value.resize(bounded(max_message_bytes));
    take(value.data(), value.size());
  }
  bool present(std::optional<TaskReading>& task) {
    if (bounded(1) == 1) task.emplace();
    return task.has_value();
  }
  std::span<WorkerReading> list(std::vector<WorkerReading>& workers) {
    workers.resize(bounded(std::min(max_event_workers, rest_.size())));
    return workers;
  }

  bool succeeded() const { return valid_ && rest_.empty(); }

 private:
  std::uint64_t bounded(std::uint64_t limit) {
    std::uint64_t value = 0;
    plain(value);
    valid_ = valid_ && value <= limit;
    return valid_ ? value : 0;
  }
  void take(void* bytes, std::size_t size) {
    valid_ = valid_ && words_for(size) <= rest_.size();
    if (!valid_ || size == 0) return;
    std::memcpy(bytes, rest_.data(), size);
    rest_ = rest_.subspan(words_for(size));
  }

  std::span<const Word> rest_;
  bool valid_ = true;
};

// Each list of fields serves both directions.

void worker_fields(auto& coder, auto& worker) {
  coder.plain(worker.thread_id);
  if (!coder.present(worker.task)) return;
  coder.plain(worker.task->ticks);
  coder.plain(worker.task->serial);
  coder.flag(worker.task->exempt);
  coder.text(worker.task->label);
  coder.text(worker.task->context);
}

void exhaustion_fields(auto& coder, auto& event) {
  coder.plain(event.unix_ns);
  coder.plain(event.trigger);
  coder.text(event.pool);
  coder.plain(event.counts);
  for (auto& worker : coder.list(event.workers)) worker_fields(coder, worker);
}

void death_fields(auto& coder, auto& event) {
  coder.plain(event.unix_ns);
  coder.plain(event.cause);
  coder.plain(event.pool_id);
  coder.text(event.pool);
  worker_fields(coder, event.worker);
  coder.text(event.exception_type);
  coder.text(event.exception_message);
}

}  // namespace

std::vector<Word> encode(const ExhaustionEvent& event) {
  Encoder encoder;
  exhaustion_fields(encoder, event);
  return std::move(encoder.words);
}

std::vector<Word> encode(const DeathEvent& event) {
  Encoder encoder;
  death_fields(encoder, event);
  return std::move(encoder.words);
}

bool decode(std::span<const Word> words, ExhaustionEvent& event) {
  Decoder decoder(words);
  exhaustion_fields(decoder, event);
  return decoder.succeeded() && event.trigger <= ExhaustionTrigger::blocked &&
         event.counts.kind <= PoolKind::group && event.counts.state <= PoolState::terminated;
}

bool decode(std::span<const Word> words, DeathEvent& event) {
  Decoder decoder(words);
  death_fields(decoder, event);
  return decoder.succeeded() && event.cause <= DeathCause::vanished;
}

}  // namespace threadvitals::ledger
