// Replays what the JDK's ThreadPoolExecutor did: see fixtures/README.md.
#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "core/pools.hpp"
#include "support/child.hpp"

namespace {

using nlohmann::json;

tv::PoolOptions options_of(const json& config) {
  const std::map<std::string, tv::Rejection> policies{{"abort", tv::Rejection::abort},
                                                      {"caller_runs", tv::Rejection::caller_runs},
                                                      {"discard", tv::Rejection::discard},
                                                      {"discard_oldest", tv::Rejection::discard_oldest}};
  const int queue = config["queue"];
  return quiet({.name = "jdk",
                .core_threads = config["core"],
                .max_threads = config["max"],
                .queue_capacity = queue < 0 ? tv::unbounded : static_cast<std::size_t>(queue),
                .keep_alive = 24h,
                .rejection = policies.at(config["policy"])});
}

class Replay {
 public:
  explicit Replay(const json& config) : pool_(options_of(config)) {
    if (config["prestart"]) pool_.prestart_core_threads();
  }
  ~Replay() {
    const std::lock_guard lock(mutex_);
    over_ = true;
    changed_.notify_all();
  }

  /// Returns the step's `outcome` and `dropped`.
  json perform(const json& step) {
    const std::string op = step["op"];
    const tv::PoolStats before = pool_.stats();
    std::string outcome = "ok";
    try {
      if (op == "submit") outcome = submit(step["id"]);
      if (op == "release" || op == "fail") end(step["id"], op == "fail");
      if (op == "set_core") pool_.resize(step["n"], before.max_threads);
      if (op == "set_max") pool_.resize(before.core_threads, step["n"]);
      if (op == "shutdown") pool_.shutdown();
      if (op == "shutdown_now") {
        for (tv::Task& task : pool_.shutdown_now()) task.reset();
      }
    } catch (const tv::Rejected&) {
      outcome = "aborted";
    } catch (const std::invalid_argument&) {
      outcome = "illegal_argument";
    }
    std::vector<int> dropped = std::exchange(destroyed_here_, {});
    if (op == "submit") std::erase(dropped, step["id"].get<int>());
    return {{"outcome", outcome}, {"dropped", dropped}};
  }

  json state() {
    const tv::PoolStats stats = pool_.stats();
    const std::lock_guard lock(mutex_);
    return {{"pool_size", stats.threads},
            {"active", stats.active},
            {"largest", stats.largest},
            {"queued", stats.queued},
            {"completed", stats.completed},
            {"rejected", stats.rejected},
            {"running", running_},
            {"is_shutdown", stats.state != tv::PoolState::running},
            {"is_terminated", stats.state == tv::PoolState::terminated}};
  }

 private:
  std::string submit(int id) {
    const std::shared_ptr<void> witness(nullptr, [this, id](void*) {
      if (std::this_thread::get_id() == caller_) destroyed_here_.push_back(id);
    });
    const tv::PoolStats before = pool_.stats();
    caller_ran_ = false;
    pool_.execute([this, id, witness] { run(id); });
    const tv::PoolStats after = pool_.stats();
    if (caller_ran_) return "caller_ran";
    if (after.rejected == before.rejected) return "accepted";
    return after.dropped > before.dropped ? "discarded_oldest" : "discarded";
  }

  void run(int id) {
    if (std::this_thread::get_id() == caller_) {
      caller_ran_ = true;
      return;
    }
    std::unique_lock lock(mutex_);
    running_.insert(id);
    changed_.wait(lock, [&] { return over_ || fails_.contains(id); });
    running_.erase(id);
    if (fails_[id]) throw std::runtime_error("failed on request");
  }

  void end(int id, bool fails) {
    const std::lock_guard lock(mutex_);
    fails_[id] = fails;
    changed_.notify_all();
  }

  const std::thread::id caller_ = std::this_thread::get_id();
  bool caller_ran_ = false;
  std::vector<int> destroyed_here_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<int> running_;
  std::map<int, bool> fails_;
  bool over_ = false;

  tv::ThreadPool pool_;
};

void require_state(Replay& replay, const json& step) {
  json actual = replay.state();
  json expected;
  for (const auto& field : actual.items()) expected[field.key()] = step.at(field.key());
  const bool reached = eventually([&] { return (actual = replay.state()) == expected; });
  REQUIRE_MESSAGE(reached, "expected ", expected.dump(), "\ngot ", actual.dump());
}

}  // namespace

TEST_CASE("the JDK's 300 traces replay exactly") {
  std::istringstream lines(
      tv::test::run({"gzip", "-dc", THREADVITALS_SOURCE_DIR "/tests/core/pool/fixtures/jdk-traces.jsonl.gz"})
          .out);
  int scenarios = 0;
  int steps = 0;
  for (std::string line; std::getline(lines, line); ++scenarios) {
    const json scenario = json::parse(line);
    INFO("scenario ", scenarios, ": ", scenario["config"].dump());
    Replay replay(scenario["config"]);
    require_state(replay, scenario["initial"]);
    for (const json& step : scenario["steps"]) {
      INFO(step.dump());
      const json result = replay.perform(step);
      REQUIRE(result["outcome"].dump() == step["outcome"].dump());
      REQUIRE(result["dropped"].dump() == step.value("dropped", json::array()).dump());
      require_state(replay, step);
      ++steps;
    }
  }
  CHECK(scenarios == 300);
  CHECK(steps == 6041);
}
