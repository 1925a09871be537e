// Text as people write it gives the clean result, or an error that names the line.
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/pools.hpp"

namespace {

/// The name, the threads and the queue.
std::string parsed(const std::string& text) {
  const tv::PoolOptions options = tv::PoolOptions::parse(text);
  return options.name + ' ' + std::to_string(options.max_threads) + ' ' +
         std::to_string(options.queue_capacity);
}

}  // namespace

TEST_CASE("comments, quotes, case, prefixes and encoding do not change the result") {
  const std::vector<std::string> texts{
      "# How many workers?\nthreadname=rpc\nthreads=8\n# the rest\nqueues=5\n",
      "threadname=rpc\nthreads=8\nqueues=5\n# was threads=4&queues=9\n; threads=3\n! queues=2\n// threads=1",
      "threadname=rpc&threads=8&queues=5 # was threads=4&queues=9?",
      "threadname: \"rpc\"\nthreads: '8'\nqueues: 5",
      "threadname: rpc # ours?\nthreads: \"8\" # or 9\nqueues: 5\t# few",
      "threadname=\xe2\x80\x9crpc\xe2\x80\x9d\rthreads\u00a0=\u00a08\rqueues=5\r",
      "\xef\xbb\xbf# ours\r\nThreadName=rpc\r\nTHREADS=8\r\nQueues=5\r\nThreadPool=Fixed\r\n",
      "thread_name=rpc\nthreads=8\nqueues=5",
      ("dubbo.protocol.threadname=rpc\ndubbo.protocol.threads=8\ndubbo.protocol.io-threads=2\n"
       "dubbo.provider.threads=50\ndubbo.provider.queues=5\n"
       "dubbo.registry.address=zookeeper://zk:2181?backup=a,b&timeout=5\nserver.tomcat.threads=99"),
      "dubbo.protocols.rpc.thread-name=rpc\ndubbo.protocols.rpc.threads=8\ndubbo.provider.queues=5",
      "dubbo.consumer.threadname=rpc\ndubbo.consumer.threads=8\ndubbo.consumer.queues=5",
      "export DUBBO_PROTOCOL_THREADNAME=rpc\nDUBBO_PROTOCOL_THREADS=8\n-Ddubbo.protocol.queues=5",
      ("---\nserver:\n  threads:\n    max: 99\ndubbo:\n  protocol:\n    threadname: rpc\n\n    threads: 8\n"
       "  metrics:\n    threads: 1\n  provider:\n    queues: 5\n"),
      "threadpool:\n  threadname: rpc\n  threads: 8\n  queues: 5",
      "[rpc]\nthreadname = rpc\nthreads = 8\nqueues = 5",
      "\"threadname=rpc&threads=8&queues=5\"",
      "threadname%3Drpc%26threads%3D8%26queues%3D5",
      "dubbo%3A%2F%2F10.0.0.1%3A20880%2Fa.B%3Fthreadname%3Drpc%26threads%3D8%26queues%3D5\n",
      "dubbo%253a%252f%252fh%253fthreadname%253drpc%2526threads%253d8%2526queues%253d5",
      "# Which one?\n10.0.0.1:20880/a.B?threadname=rpc&threads=8&queues=5",
      ("dubbo://10.0.0.1:20880/com.shop.Orders?anyhost=true&application=shop&bind.ip=10.0.0.1"
       "&default.threads=50&default.queues=5&dubbo=2.0.2&iothreads=3&methods=alive,threads,queues"
       "&place.threads=2&threadname=rpc&threads=8&note='a&generic&&side=provider"
       "&export=dubbo%3A%2F%2Fh%3Fthreads%3D1%26queues%3D1&timestamp=1700000000000")};
  for (const std::string& text : texts) {
    CAPTURE(text);
    CHECK(parsed(text) == "rpc 8 5");
  }
}

TEST_CASE("a name keeps what is part of it") {
  CHECK(parsed("threadname: \"a # b & c\"") == "a # b & c 200 0");
  CHECK(parsed("threadname=c#") == "c# 200 0");
  CHECK(parsed("threadname:what?") == "what? 200 0");
  CHECK(parsed("threadname:100%25") == "100% 200 0");
  CHECK(parsed("threadname=Bob's") == "Bob's 200 0");
}

TEST_CASE("what cannot be read is an error that names its line") {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"threads=eight", "must be a whole number"},
      {"threads:", "must be a whole number"},
      {"threadname=\"rpc", "closing quote"},
      {"threadname=rpc ; ours", "# comment"},
      {"threadname: rpc, threads: 8", "line break"},
      {"threads 8", "key=value"},
      {"threads,8", "key=value"},
      {"port=1 threads=8", "key=value"},
      {"{\"threads\": 8}", "key=value"},
      {"<dubbo:protocol name=\"dubbo\" threads=\"8\"/>", "key=value"},
      {"url=dubbo://h?threads=8", "key=value"},
      {"dubbo.consumer.threads=8", "another pool than line 2"},
      {"dubbo.protocols.rest.threads=8", "another pool than line 2"},
      {std::string("t\0h\0", 4), "UTF-16"}};
  for (const auto& each : cases) {
    CAPTURE(each.first);
    const std::string message =
        message_of<std::invalid_argument>([&] { parsed("# ours\r\nqueues=5\r\n" + each.first); });
    CHECK_HAS(message, "line 3: ");
    CHECK_HAS(message, each.second);
  }
}
