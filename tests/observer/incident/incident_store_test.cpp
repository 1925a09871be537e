#include "observer/incident/incident_store.hpp"

#include <doctest/doctest.h>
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
  incident->entry.process = process;
  incident->entry.time += std::chrono::seconds(second);
  incident->entry.summary = std::to_string(second);
  return incident;
}

std::string summaries(incident::IncidentStore& store) {
  std::string all;
  for (const model::IncidentEntry& entry : store.list()) all += entry.summary + ' ';
  return all;
}

/// A store that has listed one stored incident, and has no patience with its disk.
struct ImpatientStorage : Storage {
  ImpatientStorage() {
    options.disk_patience = std::chrono::milliseconds(1);
    store.emplace(options, log).include("shop");
    REQUIRE(eventually([&] { return summaries(*store) == "1 "; }));
  }

  bool has_file(int second, const char* extension) const {
    const std::string id = incident::incident_id(incident_at(second)->entry.time, model::Kind::exhaustion);
    return fs::exists(folder.path() / "shop" / (id + extension));
  }

  const std::string stored = incident::IncidentStore(options, log).add(incident_at(1)).path.stem();
  std::optional<incident::IncidentStore> store;
};

}  // namespace

TEST_CASE_FIXTURE(ImpatientStorage, "a disk that hangs holds up no incident, and not the store's end") {
  static Gate disk;
  hung_disk = &disk;
  CHECK_HAS(store->add(incident_at(2)).failure, "does not answer");
  disk.await(1);
  for (int second = 3; second <= 20; ++second) store->add(incident_at(second));
  CHECK(summaries(*store) == "20 19 18 1 ");
  CHECK(store->find(store->list().at(0).id)->entry.summary == "20");
  CHECK_THROWS_WITH(store->find(stored), "the dump directory does not answer");
  store.reset();
  CHECK_FALSE(has_file(2, ".txt"));
  disk.open();
  CHECK(eventually([&] { return has_file(2, ".json"); }));
}

TEST_CASE_FIXTURE(ImpatientStorage,
                  "requests for stored incidents while the disk hangs cost no new one its file") {
  static Gate disk;
  hung_disk = &disk;
  store->add(incident_at(2));
  disk.await(1);
  for (int request = 0; request < 20; ++request) CHECK_THROWS(store->find(stored));
  store->add(incident_at(3));
  disk.open();
  CHECK(eventually([&] { return has_file(3, ".json"); }));
}

TEST_CASE_FIXTURE(Storage, "of names that are no longer watched, only the last stay listed") {
  options.dump_directory.clear();
  incident::IncidentStore store(options, log);
  store.add(incident_at(0, "back"));
  store.retire("back");
  store.include("back");
  for (int second = 1; second <= 100; ++second) {
    store.add(incident_at(second, "job" + std::to_string(second)));
    store.retire("job" + std::to_string(second));
  }
  CHECK(store.list().size() == 65);
  CHECK(summaries(store).ends_with(" 38 37 0 "));
  // A name can be let go while its last incident is still being captured.
  for (int second = 101; second <= 200; ++second)
    store.add(incident_at(second, "job" + std::to_string(second)));
  CHECK(summaries(store).ends_with(" 138 137 0 "));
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
  store.include("shop");
  CHECK(eventually([&] { return summaries(store) == "1 "; }));
  CHECK_FALSE(store.find(damaged.stem()));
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
    for (int second = 1; second <= 3; ++second) index.write(index.keep(incident_at(second)));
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
  store.include("shop");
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
}

}  // namespace threadvitals::test
