#include <threadvitals/monitor.h>

#include <array>
#include <cmath>
#include <csignal>
#include <future>
#include <memory>
#include <thread>
#include <utility>

#include "support/contains.hpp"
#include "support/scrape.hpp"
#include "support/scratch_folder.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

struct ProbeFromC {
  ~ProbeFromC() { threadvitals_probe_destroy(probe); }

  threadvitals_pool_stats stats() const {
    threadvitals_pool_stats now;
    REQUIRE(threadvitals_probe_stats(probe, &now, sizeof now) == 0);
    return now;
  }

  threadvitals_probe* probe = threadvitals_probe_create(nullptr);
  threadvitals_task task{};
};

std::string freed(char* text) {
  const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
  return text != nullptr ? text : threadvitals_last_error();
}

}  // namespace

TEST_CASE_FIXTURE(ProbeFromC, "a ticket is queued until it is begun or dropped, and is spent once") {
  threadvitals_ticket first = threadvitals_task_queue(probe);
  threadvitals_ticket second = threadvitals_task_queue(probe);
  CHECK(stats().queued == 2);
  CHECK(stats().threads == 0);
  threadvitals_task_begin(&task, probe, &first, std::string(500, 'x').c_str());
  CHECK(stats().queued == 1);
  CHECK(stats().active == 1);
  threadvitals_task nested;
  threadvitals_task_begin(&nested, probe, &first, nullptr);
  CHECK(stats().queued == 1);
  CHECK(stats().active == 1);
  threadvitals_task_fail(&nested);
  for (int twice = 0; twice < 2; ++twice) {
    threadvitals_task_end(&nested);
    threadvitals_task_drop(&first);
    threadvitals_task_drop(&second);
  }
  CHECK(stats().active == 1);
  threadvitals_task_end(&task);
  const auto end = stats();
  CHECK(end.submitted == 3);
  CHECK(end.completed == 2);
  CHECK(end.failed == 1);
  CHECK(end.dropped == 1);
  CHECK(end.queued + end.active == 0);
}

TEST_CASE_FIXTURE(ProbeFromC, "a job that another pool runs leaves the first one's queue") {
  const ProbeFromC other;
  threadvitals_ticket ticket = threadvitals_task_queue(probe);
  threadvitals_task_begin(&task, other.probe, &ticket, "stolen");
  threadvitals_task_end(&task);
  CHECK(stats().dropped == 1);
  CHECK(other.stats().completed == 1);
}

TEST_CASE_FIXTURE(ProbeFromC, "workers, rejections and sizes are reported") {
  threadvitals_worker_join(probe);
  threadvitals_worker_join(probe);
  threadvitals_probe_rejected(probe);
  threadvitals_probe_set_queued(probe, 7);
  threadvitals_probe_set_max_threads(probe, 9);
  CHECK(stats().threads == 1);
  CHECK(stats().rejected == 1);
  CHECK(stats().queued == 7);
  CHECK(stats().max_threads == 9);
  threadvitals_worker_leave(probe);
  CHECK(stats().threads == 0);
  CHECK(stats().largest == 1);
}

TEST_CASE_FIXTURE(ProbeFromC, "a thread that exits in a task has died, and one that exits between has not") {
  std::thread([&] {
    threadvitals_task_begin(&task, probe, nullptr, "fatal");
    ::pthread_exit(nullptr);
  }).join();
  std::thread([&] { threadvitals_worker_join(probe); }).join();
  const auto end = stats();
  CHECK(end.worker_deaths == 1);
  CHECK(end.worker_replacements == 1);
  CHECK(end.failed == 1);
  CHECK(end.threads == 0);
}

TEST_CASE_FIXTURE(ProbeFromC, "a task may end after its probe, and a null probe counts nothing") {
  threadvitals_ticket ticket = threadvitals_task_queue(probe);
  threadvitals_task_begin(&task, probe, nullptr, "late");
  threadvitals_probe_destroy(std::exchange(probe, nullptr));
  threadvitals_task_end(&task);
  threadvitals_task_drop(&ticket);

  ticket = threadvitals_task_queue(nullptr);
  threadvitals_worker_join(nullptr);
  threadvitals_task_begin(&task, nullptr, &ticket, "unseen");
  threadvitals_task_long_lived(&task);
  threadvitals_task_end(&task);
  threadvitals_probe_rejected(nullptr);
  threadvitals_pool_stats none{.threads = 5};
  CHECK(threadvitals_probe_stats(nullptr, &none, sizeof none) == -1);
  CHECK(none.threads == 0);
  CHECK_HAS(threadvitals_last_error(), "probe is null");
}

TEST_CASE_FIXTURE(ProbeFromC, "stats fill as much as the caller's version has, and no more") {
  threadvitals_worker_join(probe);
  std::array<threadvitals_pool_stats, 2> room{{{.active = 5}, {.threads = 5}}};
  threadvitals_probe_stats(probe, room.data(), sizeof(std::uint64_t));
  CHECK(room[0].threads == 1);
  CHECK(room[0].active == 5);
  threadvitals_probe_stats(probe, room.data(), sizeof room);
  CHECK(room[1].threads == 0);
}

TEST_CASE("bad options give null and a message that names them, on that thread only") {
  const auto complaint_about = [](auto change) {
    threadvitals_probe_options options = THREADVITALS_PROBE_OPTIONS_INIT;
    change(options);
    CHECK(threadvitals_probe_create(&options) == nullptr);
    return std::string(threadvitals_last_error());
  };
  CHECK_HAS(complaint_about([](auto& options) { options.name = ""; }), "name has 0 bytes");
  CHECK_HAS(complaint_about([](auto& options) { options.stuck_after_seconds = NAN; }), "stuck_after_seconds");
  CHECK_HAS(complaint_about([](auto& options) { options.exhausted_after_seconds = -1; }), "exhausted_after");
  CHECK_HAS(complaint_about([](auto& options) { options = {}; }), "THREADVITALS_PROBE_OPTIONS_INIT");
  CHECK_HAS(complaint_about([](auto& options) { options.size += 8; }), "no newer than the library");
  std::thread([] { CHECK(std::string(threadvitals_last_error()).empty()); }).join();

  threadvitals_monitor_options options = THREADVITALS_MONITOR_OPTIONS_INIT;
  options.listen = "";
  options.dump_signal = SIGKILL;
  CHECK(threadvitals_monitor_create(&options) == nullptr);
  CHECK_HAS(threadvitals_last_error(), "dump_signal");
  options.log_level = 9;
  CHECK(threadvitals_monitor_create(&options) == nullptr);
  CHECK_HAS(threadvitals_last_error(), "log_level");
  CHECK_HAS(freed(threadvitals_dump_threads(9, 0)), "format is none");
}

TEST_CASE("a pending cancellation waits until a C function has returned") {
  bool dumped = false;
  std::thread([&] {
    ::pthread_cancel(::pthread_self());
    dumped = has(freed(threadvitals_dump_threads(THREADVITALS_DUMP_JSON, 0)), "schemaVersion");
    ::pthread_testcancel();
    dumped = false;
  }).join();
  CHECK(dumped);
}

TEST_CASE("a monitor made from C serves, logs and calls back") {
  struct Heard {
    std::promise<std::string> incident;
    std::atomic<bool> greeted = false;
  } heard;
  const ScratchFolder folder;
  threadvitals_monitor_options options = THREADVITALS_MONITOR_OPTIONS_INIT;
  options.listen = "127.0.0.1:0";
  options.process = "shop";
  options.dump_directory = folder.path().c_str();
  options.user_data = &heard;
  options.log_sink = [](int level, const char* message, void* data) {
    if (level == THREADVITALS_LOG_INFO && has(message, "Watching shop"))
      static_cast<Heard*>(data)->greeted = true;
  };
  options.on_incident = [](const threadvitals_incident* incident, void* data) {
    CHECK_HAS(whole_file(incident->path), incident->summary);
    static_cast<Heard*>(data)->incident.set_value(
        std::string(incident->kind) + ' ' + incident->process + ' ' + incident->pool + ' ' +
        freed(threadvitals_incident_dump(incident, THREADVITALS_DUMP_TEXT)));
  };
  threadvitals_monitor* monitor = threadvitals_monitor_create(&options);
  CHECK(std::string(threadvitals_monitor_error(monitor)).empty());

  threadvitals_probe_options pool = THREADVITALS_PROBE_OPTIONS_INIT;
  pool.name = "resize";
  pool.stuck_after_seconds = INFINITY;
  ProbeFromC resize{.probe = threadvitals_probe_create(&pool)};
  threadvitals_task_begin(&resize.task, resize.probe, nullptr, "thumbnail");
  threadvitals_probe_rejected(resize.probe);
  const std::string told = heard.incident.get_future().get();
  CHECK(told.starts_with("exhaustion shop resize "));
  CHECK_HAS(told, "thumbnail");
  threadvitals_task_end(&resize.task);

  const std::string address = "127.0.0.1:" + std::to_string(threadvitals_monitor_port(monitor));
  CHECK(value_in(fetch("http://" + address + "/metrics").body, "pool_tasks_completed_total", {"resize"}) ==
        1);
  options.listen = address.c_str();
  options.on_incident = nullptr;
  threadvitals_monitor* second = threadvitals_monitor_create(&options);
  CHECK(threadvitals_monitor_port(second) == 0);
  CHECK_HAS(threadvitals_monitor_error(second), address);
  threadvitals_monitor_destroy(second);
  threadvitals_monitor_destroy(monitor);
  CHECK(heard.greeted);
}

TEST_CASE("a long-lived task is not stuck") {
  threadvitals_probe_options options = THREADVITALS_PROBE_OPTIONS_INIT;
  options.stuck_after_seconds = 1e-9;
  ProbeFromC pool{.probe = threadvitals_probe_create(&options)};
  threadvitals_task_begin(&pool.task, pool.probe, nullptr, "subscribe");
  CHECK_HAS(freed(threadvitals_dump_threads(THREADVITALS_DUMP_JSON, 0)), "stuck_task");
  threadvitals_task_long_lived(&pool.task);
  CHECK_FALSE(has(freed(threadvitals_dump_threads(THREADVITALS_DUMP_JSON, 0)), "stuck_task"));
  threadvitals_task_end(&pool.task);
}

TEST_CASE("a task may end in the host's own key destructor") {
  ProbeFromC pool;
  pthread_key_t key{};
  REQUIRE(::pthread_key_create(
              &key, [](void* task) { threadvitals_task_end(static_cast<threadvitals_task*>(task)); }) == 0);
  std::thread([&] {
    ::pthread_setspecific(key, &pool.task);
    threadvitals_task_begin(&pool.task, pool.probe, nullptr, "job");
  }).join();
  ::pthread_key_delete(key);
  CHECK(pool.stats().completed == 1);
  CHECK(pool.stats().worker_deaths == 0);
}

}  // namespace threadvitals::test
