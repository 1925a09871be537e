// Keeps a Monitor busy with tasks, rejections, deaths, passing pools and threads, scrapes and dumps, and
// fails unless memory, descriptors and threads stay flat: monitor_soak SECONDS
//
// The first third is for warming up. The least of the second third is compared with the least of the last,
// since a sample may fall in the middle of a dump and a leak raises every one.
#include <malloc.h>

#include <climits>
#include <cstdio>
#include <thread>
#include <threadvitals/threadvitals.hpp>

#include "footprint.hpp"
#include "observer/http/raw_client.hpp"
#include "support/eventually.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Usage {
  long heap = LONG_MAX;
  long resident = LONG_MAX;
  long descriptors = LONG_MAX;
  long threads = LONG_MAX;

  void keep_least() {
    const auto allocated = ::mallinfo2();
    heap = std::min(heap, static_cast<long>(allocated.uordblks + allocated.hblkhd));
    resident = std::min(resident, resident_bytes());
    descriptors = std::min(descriptors, open_descriptors());
    threads = std::min(threads, entries_in("/proc/self/task"));
  }
};

void run_tasks(ThreadPool& pool, long round) {
  for (int i = 0; i < 200; ++i) {
    pool.try_execute("order " + std::to_string(round), [] { std::this_thread::sleep_for(100us); });
  }
  while (!pool.try_execute([] { throw std::runtime_error("a worker dies"); }))
    std::this_thread::sleep_for(1ms);
  PoolProbe passing({.name = "passing-" + std::to_string(round)});
  std::thread(passing.wrap([] {})).join();
}

void visit_pages(int port, long round) {
  const auto get = [port](const std::string& path, const char* headers = "") {
    std::string response = round_trip(port, last_request(path, headers));
    if (!response.starts_with("HTTP/1.1 200")) throw std::runtime_error(path + ": " + response);
    return response;
  };
  constexpr std::array formats{"?format=text", "?format=json", "?format=jstack", "?format=folded"};
  const char* format = formats.at(round % formats.size());
  get("/metrics", "Accept-Encoding: gzip\r\n");
  for (const char* path : {"/health", "/pools", "/"}) get(path);
  get(std::string("/threaddump") + format);
  const std::string list = get("/incidents");
  if (const auto key = list.find(R"("id":")"); key != std::string::npos) {
    get("/incidents/" + list.substr(key + 6, list.find('"', key + 6) - key - 6) + format);
  }
  RawClient(port).send("GET /metr");
}

bool stays_flat(Clock::duration duration) {
  const ScratchFolder folder;
  std::atomic<long> incidents{0};
  const Monitor monitor({.listen = "127.0.0.1:0",
                         .dump_directory = folder.path(),
                         .dump_interval = 1s,
                         .max_dumps = 10,
                         .log_sink = [](LogLevel, std::string_view) {},
                         .on_incident = [&](const Incident&) { ++incidents; }});
  ThreadPool pool(PoolOptions::fixed("orders", 8, 50));
  std::array<Usage, 3> thirds;
  long round = 0;
  std::printf("%8s %8s %10s %10s %14s %12s %8s\n", "seconds", "rounds", "incidents", "heap KiB",
              "resident KiB", "descriptors", "threads");
  const Clock::time_point start = Clock::now();
  for (Usage& least : thirds) {
    const Clock::time_point end = Clock::now() + duration / 3;
    for (const long fewest = round + 12; Clock::now() < end || round < fewest; ++round) {
      run_tasks(pool, round);
      visit_pages(monitor.port(), round);
      std::this_thread::sleep_for(200ms);
      least.keep_least();
    }
    std::printf("%8.0f %8ld %10ld %10ld %14ld %12ld %8ld\n",
                std::chrono::duration<double>(Clock::now() - start).count(), round, incidents.load(),
                least.heap / 1024, least.resident / 1024, least.descriptors, least.threads);
  }
  const Usage& before = thirds[1];
  Usage& after = thirds[2];
  if (incidents == 0 || after.heap >= before.heap + (256 << 10) ||
      after.resident >= before.resident + (8 << 20)) {
    return false;
  }
  // On a slow disk every sample may have fallen in the writing of an incident. A leak outlasts that.
  return eventually([&] {
    after.keep_least();
    return after.descriptors <= before.descriptors && after.threads <= before.threads;
  });
}

}  // namespace
}  // namespace threadvitals::test

int main(int count, char** arguments) {
  const int seconds = count == 2 ? std::atoi(arguments[1]) : 0;
  if (seconds <= 0) {
    std::fputs("usage: monitor_soak SECONDS\n", stderr);
    return 2;
  }
  const bool flat = threadvitals::test::stays_flat(std::chrono::seconds(seconds));
  std::puts(flat ? "flat" : "NOT FLAT");
  return flat ? 0 : 1;
}
