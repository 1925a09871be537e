// ExecutorGroup, with all its accounting and bounds, beside an asio::strand for each key.
#include <asio/post.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include <threadvitals/executor_group.hpp>

#include "interleaved.hpp"

namespace {

namespace tv = threadvitals;

struct Shape {
  std::size_t keys;
  std::size_t producers;
  std::size_t threads;
};

struct Message {
  std::uint32_t key;
  std::uint32_t value;
};

/// Both contenders do the same work, and are checked the same way. Each key has one producer.
class Workload {
 public:
  explicit Workload(Shape shape) : shape_(shape), rounds_(2'000'000 / shape.keys), counts_(shape.keys) {}

  void handle(Message message) {
    if (message.value != counts_[message.key].handled++) std::abort();
  }

  /// Millions of messages a second.
  template <class Send, class Finish>
  double rate(Send send, Finish finish) {
    const auto produce = [&](std::size_t first) {
      for (std::uint32_t round = 0; round < rounds_; ++round) {
        for (std::size_t key = first; key < shape_.keys; key += shape_.producers) {
          send(Message{static_cast<std::uint32_t>(key), round});
        }
      }
    };
    const double seconds = tv::bench::seconds_of([&] {
      std::vector<std::jthread> producers(shape_.producers);
      for (std::size_t i = 0; i < producers.size(); ++i) producers[i] = std::jthread(produce, i);
      producers.clear();
      finish();
    });
    for (const Count& count : counts_) {
      if (count.handled != rounds_) std::abort();
    }
    return static_cast<double>(rounds_ * shape_.keys) / seconds / 1e6;
  }

 private:
  struct alignas(64) Count {
    std::uint32_t handled = 0;
  };

  Shape shape_;
  std::size_t rounds_;
  std::vector<Count> counts_;
};

double with_group(Shape shape, tv::Assignment assignment) {
  Workload workload(shape);
  std::vector<std::string> names(shape.keys);
  for (std::size_t key = 0; key < shape.keys; ++key) names[key] = "table_" + std::to_string(key);
  tv::ExecutorGroup<Message> group({.lanes = shape.threads, .assignment = assignment},
                                   [&](tv::Batch<Message> batch) {
                                     for (const Message message : batch.messages) workload.handle(message);
                                   });
  return workload.rate([&](Message message) { group.execute(names[message.key], message); },
                       [&] { group.flush(); });
}

/// It is spared the look-up by name, and its queues have no bound.
double with_strands(Shape shape) {
  Workload workload(shape);
  asio::thread_pool pool(shape.threads);
  std::vector<asio::strand<asio::thread_pool::executor_type>> strands;
  while (strands.size() < shape.keys) strands.push_back(asio::make_strand(pool));
  return workload.rate(
      [&](Message message) {
        asio::post(strands[message.key], [&workload, message] { workload.handle(message); });
      },
      [&] { pool.join(); });
}

}  // namespace

int main() {
  std::puts("Tiny messages, millions a second, with the default queue_capacity and max_batch\n");
  std::puts("| Keys | Producers/threads | Balanced | Sticky | A strand per key | Balanced to strands |");
  std::puts("|---|---|---|---|---|---|");
  for (const Shape shape : {Shape{64, 1, 1}, {64, 1, 2}, {64, 1, 4}, {64, 2, 2}, {1, 1, 2}}) {
    const auto rates = tv::bench::interleaved({[&] { return with_group(shape, tv::Assignment::balanced); },
                                               [&] { return with_group(shape, tv::Assignment::sticky); },
                                               [&] { return with_strands(shape); }});
    std::printf("| %zu | %zu/%zu | %.1f | %.1f | %.2f | %.1fx |\n", shape.keys, shape.producers,
                shape.threads, rates[0], rates[1], rates[2], rates[0] / rates[2]);
  }
}
