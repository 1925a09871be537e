#include "observer/incident/incident_store.hpp"

#include <doctest/doctest.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <optional>
#include <set>

#include "observer/incident/hung_disk.hpp"
#include "observer/render/samples.hpp"
#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/gate.hpp"
#include "support/log_lines.hpp"
#include "support/requirement.hpp"
#include "support/scratch_folder.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

namespace fs = std::filesystem;

struct Storage {
  ScratchFolder folder;
  LogLines lines;
  base::Log log{{.sink = lines}};
  incident::StorageOptions options{
      .dump_directory = folder.path(), .max_dumps = 3, .disk_patience = std::chrono::minutes(2)};

  std::ptrdiff_t files() const { return std::distance(fs::directory_iterator(folder.path() / "shop"), {}); }
};

/// Its summary is its second.
std::shared_ptr<model::Incident> incident_at(int second, const std::string& process = "shop") {
  auto incident = std::make_shared<model::Incident>(sample_incident());
  incident->entry.id.clear();
  incident->entry.process = incident->dump.snapshot.process = process;
  incident->entry.time += std::chrono::seconds(second);
  incident->entry.summary = std::to_string(second);
  return incident;
}

std::string summaries(incident::IncidentStore& store) {
  std::string all;
  for (const model::IncidentEntry& entry : store.list()) all += entry.summary + ' ';
  return all;
}

/// Five incidents are stored, a log then keeps the disk full while eight more come, and is removed.
std::string full_disk_story(const fs::path& disk) {
  base::Log log;
  const incident::StorageOptions options{.dump_directory = disk, .max_dumps = 5};
  incident::IncidentIndex index(options, log);
  const auto listed = [](incident::IncidentIndex& one) {
    one.refresh_all();
    std::string all;
    for (const model::IncidentEntry& entry : one.entries()) all += entry.summary + ' ';
    return all;
  };
  const auto on_disk = [&] {
    incident::IncidentIndex other(options, log);
    return listed(other);
  };
  int refused = 0;
  for (int second = 1; second <= 13; ++second) {
    if (second > 5) std::ofstream(disk / "log", std::ios::app) << std::string(4 << 20, 'x');
    refused += has(index.write(index.keep(*incident_at(second))).failure, "No space left") ? 1 : 0;
  }
  const std::string story =
      std::to_string(refused) + " refused; served: " + listed(index) + "; on disk: " + on_disk();
  fs::remove(disk / "log");
  for (const incident::IncidentIndex::Key& key : index.unwritten()) index.write(key);
  return story + "; with room: " + on_disk();
}

/// A store that has listed one stored incident, and has no patience with its disk.
struct ImpatientStorage : Storage {
  ImpatientStorage() {
    options.disk_patience = std::chrono::milliseconds(1);
    store.emplace(options, log);
    REQUIRE(eventually([&] { return summaries(*store) == "1 "; }));
  }

  /// Returns the new incident's id.
  std::string add(int second) {
    const auto incident = incident_at(second);
    failure = store->add(incident).failure;
    return incident->entry.id;
  }
  bool has_file(const std::string& name) const { return fs::exists(folder.path() / "shop" / name); }

  std::string failure;
  const std::string stored = incident::IncidentStore(options, log).add(incident_at(1)).path.stem();
  std::optional<incident::IncidentStore> store;
};

}  // namespace

TEST_CASE_FIXTURE(ImpatientStorage, "a disk that hangs holds up no incident, and not the store's end") {
  static Gate disk;
  hung_disk = &disk;
  const std::string id = add(2);
  CHECK_HAS(failure, "does not answer");
  disk.await(1);
  for (int second = 3; second <= 20; ++second) store->add(incident_at(second));
  CHECK(summaries(*store) == "20 19 18 1 ");
  CHECK(store->find(store->list().at(0).id)->entry.summary == "20");
  CHECK_THROWS_WITH(store->find(stored), "the dump directory does not answer");
  store.reset();
  CHECK_FALSE(has_file(id + ".txt"));
  disk.open();
  CHECK(eventually([&] { return has_file(id + ".json"); }));
}

TEST_CASE_FIXTURE(ImpatientStorage,
                  "requests for stored incidents while the disk hangs cost no new one its file") {
  static Gate disk;
  hung_disk = &disk;
  store->add(incident_at(2));
  disk.await(1);
  for (int request = 0; request < 20; ++request) CHECK_THROWS(store->find(stored));
  const std::string id = add(3);
  disk.open();
  CHECK(eventually([&] { return has_file(id + ".json"); }));
}

TEST_CASE_FIXTURE(Storage, "the incidents in memory are bounded over all names") {
  options.dump_directory.clear();
  incident::IncidentStore store(options, log);
  for (int second = 1; second <= 20; ++second) {
    const auto incident = incident_at(second, "job" + std::to_string(second));
    // It is in both the text and the JSON.
    incident->dump.snapshot.notes.assign(1000, std::string(520, 'x'));
    store.add(incident);
  }
  CHECK(store.list().size() == 15);
  CHECK(summaries(store).ends_with(" 7 6 "));
}

TEST_CASE("a full disk costs no stored incident, and the new ones are written once there is room") {
  const ScratchFolder folder;
  const ScratchFolder results;
  const pid_t child = ::fork();
  if (child == 0) {
    const std::string user = "0 " + std::to_string(::geteuid()) + " 1";
    const std::string group = "0 " + std::to_string(::getegid()) + " 1";
    if (::unshare(CLONE_NEWNS) != 0 && ::unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0) {
      std::ofstream("/proc/self/setgroups") << "deny";
      std::ofstream("/proc/self/uid_map") << user;
      std::ofstream("/proc/self/gid_map") << group;
    }
    if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        ::mount("small", folder.path().c_str(), "tmpfs", 0, "size=4m") != 0) {
      ::_exit(1);
    }
    std::ofstream(results.path() / "story") << full_disk_story(folder.path());
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  if (!available(!WIFEXITED(status) || WEXITSTATUS(status) != 1, "a tmpfs cannot be mounted")) return;
  CHECK(whole_file(results.path() / "story") ==
        "8 refused; served: 13 12 11 10 9 5 4 3 2 1 ; on disk: 5 4 3 2 1 ; with room: 13 12 11 10 9 ");
}

TEST_CASE_FIXTURE(Storage, "every incident in the directory is listed and served, whatever is watched") {
  const std::string id = incident::IncidentStore(options, log).add(incident_at(1, "shop-2")).path.stem();
  incident::IncidentStore(options, log).add(incident_at(2, "odd/name"));
  SUBCASE("by its link, before any listing") {
    CHECK(incident::IncidentStore(options, log).find(id)->entry.process == "shop-2");
  }
  SUBCASE("in the list") {
    incident::IncidentStore store(options, log);
    CHECK(eventually([&] { return summaries(store) == "2 1 "; }));
  }
  SUBCASE("but not by a program that shares the directory with others") {
    options.lists_every_name = false;
    incident::IncidentStore store(options, log);
    store.include("odd/name");
    CHECK_FALSE(store.find(id));
    CHECK(summaries(store) == "2 ");
  }
}

TEST_CASE_FIXTURE(Storage, "one event that two observers record has two ids") {
  const auto record = [&](const char* name) {
    return incident::IncidentStore(options, log).add(incident_at(1, name)).path.stem();
  };
  CHECK(record("shop") != record("shop-2"));
}

TEST_CASE_FIXTURE(Storage, "stored incidents that share an id each have a link, which lasts") {
  const auto store_as = [&](const std::string& id, const std::string& name) {
    fs::path path = incident::IncidentStore(options, log).add(incident_at(1, name)).path;
    fs::rename(path.replace_extension(".json"), folder.path() / name / (id + ".json"));
  };
  const std::string id = "20261225T160000120000000Z-exhaustion";
  store_as(id, "shop");
  store_as(id, "shop-2");
  incident::IncidentStore store(options, log);
  REQUIRE(eventually([&] { return store.list().size() == 2; }));
  for (const model::IncidentEntry& entry : store.list())
    CHECK(store.find(entry.id)->entry.process == entry.process);
  CHECK(store.find(id)->entry.process == "shop");
  fs::remove_all(folder.path() / "shop");
  CHECK(store.find(id + "-shop-2")->entry.process == "shop-2");
}

TEST_CASE_FIXTURE(Storage, "listing leaves alone the text of an incident that somebody has saved") {
  incident::IncidentStore store(options, log);
  const fs::path text = store.add(incident_at(1)).path;
  const fs::path saved = folder.path() / "saved" / text.filename();
  fs::create_directory(saved.parent_path());
  fs::copy(text, saved);
  fs::last_write_time(saved, fs::last_write_time(saved) - std::chrono::hours(1));
  CHECK_FALSE(store.find("has the whole directory read"));
  CHECK(fs::exists(saved));
}

TEST_CASE_FIXTURE(Storage,
                  "two processes that share a folder share its limit, and see each other's incidents") {
  incident::IncidentStore one(options, log);
  incident::IncidentStore other(options, log);
  for (int second = 1; second <= 6; ++second) (second % 2 == 0 ? one : other).add(incident_at(second));
  CHECK(eventually([&] { return summaries(one) == "6 5 4 " && summaries(other) == "6 5 4 "; }));
  CHECK(files() == 6);
  CHECK(other.find(one.list().at(0).id)->dump.snapshot.threads.size() == 3);
  CHECK_FALSE(one.find("../../etc/passwd"));
}

TEST_CASE_FIXTURE(Storage, "the newest incident is kept, whatever its size and the clock") {
  options.max_dump_bytes = 1;
  incident::IncidentStore store(options, log);
  for (const int second : {5, 6, 1}) store.add(incident_at(second));
  CHECK(summaries(store) == "1 ");
  CHECK(files() == 2);
}

TEST_CASE_FIXTURE(Storage, "lesser incidents do not push out the newest deadlock") {
  std::string left = "9 8 2 ";
  SUBCASE("by their number") {}
  SUBCASE("by their size") {
    options.max_dump_bytes = 1;
    left = "9 2 ";
  }
  incident::IncidentStore store(options, log);
  for (int second = 1; second <= 9; ++second) {
    const auto incident = incident_at(second);
    if (second <= 2) incident->entry.kind = model::Kind::deadlock;
    store.add(incident);
  }
  CHECK(summaries(store) == left);
}

TEST_CASE_FIXTURE(Storage, "the directory has a total size, which the service that takes most gives way to") {
  options.max_dumps = 50;
  {
    incident::IncidentStore earlier(options, log);
    earlier.add(incident_at(1, "till"));
    for (const int second : {2, 3, 4}) earlier.add(incident_at(second));
    CHECK(earlier.evicted() == 0);
  }
  options.max_total_bytes = 100;
  for (const auto& entry : fs::recursive_directory_iterator(folder.path()))
    options.max_total_bytes += entry.is_regular_file() ? entry.file_size() : 0;
  incident::IncidentStore store(options, log);
  store.add(incident_at(5, "cart"));
  store.add(incident_at(6, "cart"));
  CHECK(summaries(store) == "6 5 4 1 ");
  CHECK(store.evicted() == 2);

  options.max_total_bytes = 1;
  incident::IncidentStore smallest(options, log);
  smallest.add(incident_at(7, "cart"));
  CHECK(summaries(smallest) == "7 ");
  CHECK_FALSE(fs::exists(folder.path() / "shop"));
}

TEST_CASE_FIXTURE(Storage, "incidents of one instant get different ids") {
  incident::IncidentStore store(options, log);
  CHECK(store.add(incident_at(1)).path != store.add(incident_at(1)).path);
  CHECK(summaries(store) == "1 1 ");
}

TEST_CASE_FIXTURE(Storage, "a damaged file is skipped with one warning, and goes in its turn") {
  fs::path damaged;
  {
    incident::IncidentStore before(options, log);
    before.add(incident_at(1));
    damaged = before.add(incident_at(2)).path.replace_extension(".json");
  }
  fs::resize_file(damaged, fs::file_size(damaged) - 100);
  incident::IncidentStore store(options, log);
  CHECK(eventually([&] { return summaries(store) == "1 "; }));
  CHECK_THROWS_WITH(store.find(damaged.stem()),
                    doctest::Contains((damaged.string() + " is damaged").c_str()));
  for (const int second : {3, 4}) store.add(incident_at(second));
  CHECK(summaries(store) == "4 3 1 ");
  store.add(incident_at(5));
  CHECK_FALSE(fs::exists(damaged));
  log.info("the end");
  REQUIRE(eventually([&] { return lines.count("the end") == 1; }));
  CHECK(lines.count("Skipping the incident " + damaged.string() + ": it is not JSON") == 1);
}

TEST_CASE_FIXTURE(Storage, "what a killed writer left is never listed, and is cleared once it is old") {
  incident::IncidentStore store(options, log);
  const fs::path subfolder = store.add(incident_at(1)).path.parent_path();
  const std::string id = incident::incident_id({}, model::Kind::deadlock);
  const std::array left{subfolder / (id + ".txt"), subfolder / (id + ".json.tmp"),
                        subfolder / (id + ".txt.mine")};
  for (const fs::path& path : left) std::ofstream(path) << "{";
  store.add(incident_at(2));
  CHECK(summaries(store) == "2 1 ");
  CHECK(files() == 7);
  for (const fs::path& path : left)
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  store.add(incident_at(3));
  CHECK(files() == 7);
  CHECK(fs::exists(left[2]));
}

// A kill leaves the disk as it is between two system calls, so a look after each one covers every kill.
TEST_CASE("a writer that is killed at any point leaves whole files or none") {
  const ScratchFolder folder;
  const pid_t writer = ::fork();
  if (writer == 0) {
    base::Log log;
    incident::IncidentIndex index({.dump_directory = folder.path(), .max_dumps = 2}, log);
    if (::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) ::_exit(1);
    ::raise(SIGSTOP);
    for (int second = 1; second <= 3; ++second) index.write(index.keep(*incident_at(second)));
    ::_exit(0);
  }
  int status = 0;
  std::set<std::string> seen;
  while (::waitpid(writer, &status, 0) == writer && WIFSTOPPED(status)) {
    for (const fs::path& path : fs::recursive_directory_iterator(folder.path())) {
      if (path.extension() == ".txt") CHECK(whole_file(path).ends_with("build id 9f2c\n"));
      if (path.extension() != ".json") continue;
      CHECK(whole_file(path).ends_with("]}\n"));
      CHECK(fs::exists(fs::path(path).replace_extension(".txt")));
      seen.insert(path);
    }
    ::ptrace(PTRACE_SYSCALL, writer, nullptr, nullptr);
  }
  if (available(status == 0, "a child cannot be traced")) CHECK(seen.size() == 3);
}

TEST_CASE_FIXTURE(Storage, "an incident that the first release stored is listed and served") {
  const std::string id = "20261225T160000120000000Z-exhaustion";
  fs::create_directory(folder.path() / "shop");
  fs::copy(render_fixtures + "incident-v1.json", folder.path() / "shop" / (id + ".json"));
  incident::IncidentStore store(options, log);
  REQUIRE(eventually([&] { return summaries(store) == "Pool io is full "; }));
  CHECK(store.find(id)->dump.snapshot.threads.size() == 3);
  CHECK(store.list().at(0).pid == sample_dump().snapshot.pid);
  CHECK_FALSE(store.list().at(0).process_start_time);
}

TEST_CASE_FIXTURE(Storage, "no process name leads out of the directory") {
  incident::IncidentStore store(options, log);
  std::vector<std::string> names{"..", "../up", "/etc", ".", "-rf", std::string(1000, '/')};
  names.insert(names.end(), hostile_names.begin(), hostile_names.end());
  for (const std::string& name : names) {
    const fs::path path = store.add(incident_at(1, name)).path;
    CHECK(fs::canonical(path).parent_path().parent_path() == fs::canonical(folder.path()));
  }
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) ==
        static_cast<std::ptrdiff_t>(names.size()));
}

TEST_CASE_FIXTURE(Storage, "incidents in memory have the same limit") {
  std::ofstream(folder.path() / "shop") << "a file where the folder should be";
  incident::IncidentStore store(options, log);
  for (int second = 1; second <= 5; ++second)
    CHECK_HAS(store.add(incident_at(second)).failure, "Not a directory");
  CHECK(summaries(store) == "5 4 3 ");
  CHECK(store.find(store.list().at(2).id)->entry.summary == "3");

  fs::remove(folder.path() / "shop");
  store.retry(base::Clock::now() + std::chrono::minutes(1));
  incident::IncidentStore other(options, log);
  CHECK(eventually([&] { return summaries(other) == "5 4 3 "; }));
}

}  // namespace threadvitals::test
