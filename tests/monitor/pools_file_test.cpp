#include <sys/stat.h>

#include <fstream>

#include "monitor/monitored.hpp"
#include "monitor/settling_text.hpp"
#include "support/gate.hpp"

namespace threadvitals::test {
namespace {

struct WithPoolsFile : Monitored {
  WithPoolsFile() { options.pools_file = file; }

  static void save(const std::filesystem::path& path, const std::string& text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << text;
  }
  static std::string sized(int threads) {
    return "threadname=orders&threadpool=fixed&threads=" + std::to_string(threads) + '\n';
  }
  bool logs(const std::string& part) const {
    return eventually([&] { return log.count(part) > 0; });
  }

  const std::filesystem::path file = folder.path() / "pools.conf";
};

}  // namespace

TEST_CASE_FIXTURE(WithPoolsFile, "pools_file: it applies at the start, and to pools made later") {
  save(file, "\xef\xbb\xbf# Tuned\r\nthreadname=orders&queues=7\r\nthreadname=late&corethreads=5&threads=5");
  const ThreadPool early(PoolOptions::fixed("orders", 2, 0));
  start();
  CHECK(monitor->error().empty());
  REQUIRE(logs("Pool orders changed by " + file.string() + ": queues from 0 to 7"));
  CHECK(metric("pool_queue_capacity_tasks", "pool=\"orders\"") == 7);
  CHECK(ThreadPool(PoolOptions::fixed("late", 2, 0)).stats().core_threads == 5);
  monitor.reset();
  CHECK(ThreadPool(PoolOptions::fixed("late", 2, 0)).stats().core_threads == 2);
}

TEST_CASE_FIXTURE(WithPoolsFile, "pools_file: a misspelt pool draws a warning that lists the pools") {
  const LogLines warnings;
  options.log_sink = warnings;
  options.log_level = LogLevel::warning;
  save(file, "threadname=ordres&threads=9\nthreadname=orders&queues=7\n");
  start();
  const ThreadPool pool(PoolOptions::fixed("orders", 2, 0));
  CHECK(eventually([&] { return warnings.count("ThreadPool ordres yet") == 1; }));
  save(file, "threadname=odrers&threads=9\n");
  CHECK(eventually([&] { return warnings.count("ThreadPool odrers yet") == 1; }));
  CHECK_MESSAGE(warnings.count("The pools are orders") == 2, warnings.text());
  CHECK(warnings.count("ThreadPool orders yet") == 0);
}

TEST_CASE_FIXTURE(WithPoolsFile, "pools_file: it is followed however it is replaced") {
  namespace fs = std::filesystem;
  const ThreadPool pool(PoolOptions::fixed("orders", 1, 0));
  const auto becomes = [&](std::size_t threads) {
    return eventually([&] { return pool.stats().core_threads == threads; });
  };
  start();
  CHECK(monitor->error().empty());
  CHECK(logs("does not exist. It applies once it does"));

  save(file, sized(2));
  CHECK(becomes(2));

  // As an editor saves it.
  fs::rename(file, folder.path() / "pools.conf~");
  save(file, sized(3));
  CHECK(becomes(3));

  // As the kubelet mounts a ConfigMap, and then updates it.
  fs::remove(file);
  fs::create_symlink("..data/pools.conf", file);
  for (const int threads : {4, 5}) {
    const std::string version = ".." + std::to_string(threads);
    save(folder.path() / version / "pools.conf", sized(threads));
    fs::create_directory_symlink(version, folder.path() / "..data_tmp");
    fs::rename(folder.path() / "..data_tmp", folder.path() / "..data");
    CHECK(becomes(threads));
  }
}

TEST_CASE_FIXTURE(WithPoolsFile, "pools_file: a bad one changes nothing, and is logged with its line") {
  const ThreadPool pool(PoolOptions::fixed("orders", 1, 0));
  save(file, sized(2) + "threadname=other&threads=lots\n");
  start();
  const std::string problem = "pools.conf changes nothing: line 2: threads=lots must be a whole number";
  REQUIRE(logs(problem));
  // On a very busy machine the constructor may not have waited for the file.
  CHECK(has(monitor->error(), problem) != (log.count("is slow to read") == 1));
  save(file, sized(3) + "\nqueues=5\n");
  REQUIRE(logs("changes nothing: line 3: queues=5 must name its pool"));
  CHECK(pool.stats().core_threads == 1);

  save(file, sized(4));
  CHECK(logs("corethreads from 1 to 4"));
  CHECK(log.count("line 3") == 1);
}

TEST_CASE_FIXTURE(WithPoolsFile, "pools_file: what cannot be such a file is refused") {
  const char* problem = "";
  SUBCASE("a FIFO") {
    REQUIRE(::mkfifo(file.c_str(), 0600) == 0);
    problem = "it is not a regular file";
  }
  SUBCASE("too large") {
    save(file, std::string(2 << 20, '\n'));
    problem = "it is larger than 1 MiB";
  }
  start();
  CHECK(logs(problem));
}

TEST_CASE_FIXTURE(WithPoolsFile, "pools_file: a pool that hangs holds up neither the watch nor new pools") {
  // A pool moves its first task under its lock, so this one keeps that lock once it is armed.
  struct HangsWhenMoved {
    HangsWhenMoved(Gate& given_gate, const bool& given_armed) : gate(given_gate), armed(given_armed) {}
    HangsWhenMoved(HangsWhenMoved&& other) noexcept : gate(other.gate), armed(other.armed) {
      if (armed) gate.pass();
    }
    void operator()() const {}
    Gate& gate;
    const bool& armed;
  };
  Gate gate;
  bool armed = false;
  ThreadPool hung(PoolOptions::fixed("orders", 1, 0));
  Task task("hang", HangsWhenMoved(gate, armed));
  armed = true;
  std::jthread submitter([&] { hung.execute(std::move(task)); });
  gate.await(1);

  start();
  save(file, sized(3) + "threadname=late&threadpool=fixed&threads=5\n");
  CHECK(eventually([] { return ThreadPool(PoolOptions::fixed("late", 2, 0)).stats().core_threads == 5; }));
  FullPool full("full", 1);
  full.reject();
  CHECK(eventually([&] { return metric("incidents_total", "kind=\"exhaustion\"") == 1; }));
  CHECK(log.count("Pool orders changed") == 0);
  gate.open();
  CHECK(logs("corethreads from 1 to 3"));
}

TEST_CASE("pools_file: text counts once it has settled, and half a line takes longer") {
  threadvitals::monitor::SettlingText settling("threads=8\n");
  const auto readings_until_settled = [&](const std::string& text, int most) {
    for (int readings = 1; readings <= most; ++readings) {
      if (settling.settles(text)) return readings;
    }
    return 0;
  };
  CHECK(readings_until_settled("threads=8\n", 20) == 0);
  CHECK(readings_until_settled("", 8) == 0);
  CHECK(readings_until_settled("threads=3", 8) == 0);
  CHECK(readings_until_settled("threads=32\n", 20) == 2);
  CHECK(readings_until_settled("threads=32\n", 20) == 0);
  CHECK(readings_until_settled("threads=16", 20) == 9);
}

}  // namespace threadvitals::test
