// The hangs in targets/hangs/, their healthy look-alikes, and what must be said of each.
#pragma once

#include "system/hang.hpp"

namespace threadvitals::test {

struct HangCase {
  const char* name;
  const char* finding;
  /// What must be named always, and what only where the program has its symbols.
  Words always;
  Words named;
  Words also_raises;
};

inline const std::vector<HangCase> hang_cases{
    {"mutex", "deadlock", {"left", "right"}, {"g_left", "g_right", "transfer"}},
    {"signalled", "deadlock", {"right"}, {"g_left", "g_right"}},
    {"self-ticked", "deadlock", {"held by itself"}, {"g_db"}},
    {"inheriting", "deadlock", {"left", "right"}, {"g_inheriting"}},
    {"inheriting-three", "deadlock", {"Deadlock of 3 threads"}, {"g_inheriting+40", "g_inheriting+80"}},
    {"join", "deadlock", {"flusher", "join"}, {"g_db", "stop_flusher"}},
    {"join-main", "deadlock", {"reaper", "join"}, {"g_db"}},
    {"stdio", "deadlock", {"stderr", "reporter", "updater"}, {"g_db"}},
    {"stdio-file", "deadlock", {"audit.log", "reporter"}, {"g_db"}},
    {"static", "deadlock", {"the initialiser of", "held by itself"}, {"settings"}},
    {"static-crossed", "deadlock", {"the initialiser of", "loader"}, {"settings", "g_db"}},
    {"once", "deadlock", {"once flag"}, {"g_codecs", "load_codecs"}},
    {"once-crossed", "deadlock", {"once flag", "loader"}, {"g_codecs", "g_db"}},
    {"loader", "deadlock", {"the loader's lock", "lister"}, {"g_db"}},
    {"malloc", "deadlock", {"malloc", "signal handler"}, {"allocate"}},
    {"cross",
     "starvation",
     {"cpu", "io", "\"decode\", queued in pool cpu", "fetch"},
     {},
     {"stuck_task", "exhaustion"}},
    {"holding", "deadlock", {"refill"}, {"g_cache"}, {"stuck_task", "exhaustion"}},
    {"slow", "stuck_task", {"fetch"}, {"query_database"}, {"exhaustion"}},
    {"block", "starvation", {"room in pool stage", "split"}, {}, {"stuck_task", "exhaustion"}},
    {"convoy", "stall", {"12 threads (worker)", "refresher", "in a sleep"}, {"g_db", "refresh_cache"}},
    {"shared-frame", "stall", {"7 threads (worker)"}, {"g_db", "handle_request", "wait_for_work"}},
    {"reader",
     "stall",
     {"reader", "writer", "No holder is on record"},
     {"g_catalog", "find_item", "add_item"}},
    {"reader-in-pool", "stall", {"worker", "No holder is on record"}, {"g_catalog"}},
    {"own-flock", "stall", {"20 threads (worker)", "a.lock"}},
    {"exit", "stall", {"exit", "to destroy it", "jobs"}, {"g_jobs"}},
    {"exit-join", "stall", {"exit", "replicator"}},
    {"one-fifo", "stall", {"3 threads (reader)", "open", "jobs"}},
    {"flock", "stall", {"a.lock", "b.lock", "indexer", "cycle"}},
    {"ofd", "stall", {"a.lock", "b.lock", "indexer", "cycle"}},
    {"posix", "stall", {"a.lock", "held by backup"}},
    {"shared", "deadlock", {"indexer"}, {"lock_both"}},
    {"pipe", "stall", {"converter", "pipe:["}, {"run_converter"}},
    {"log", "stall", {"stdout", "pipe:[", "logshipper"}},
    {"vfork", "stall", {"spawner", "child"}},
    {"tcp", "stall", {"worker", "waiting on database (pid"}, {"g_connection", "ask_database"}},
    {"unix", "stall", {"worker", "waiting on database (pid"}, {"g_connection", "ask_database"}},
    {"spin", "", {"parser", "a CPU"}, {"parse_forever"}},
    {"contended", "", {"worker"}, {"g_db", "slow_query"}},
    {"barrier", ""},
    {"leader", "", {"7 threads (worker) have waited", "in epoll_"}},
    {"gate", ""},
    {"supervisor", ""},
    {"own-fifos", ""},
    {"quiet-pipe", ""},
    {"prefork", ""},
    {"idle", "", {"20 threads (idle) have been in a condition wait", "1 thread is idle"}},
};

inline std::vector<Hang> hangs_in(const std::string& program, bool has_symbols) {
  std::vector<Hang> hangs;
  hangs.reserve(hang_cases.size());
  for (const HangCase& one : hang_cases) {
    hangs.push_back({{program, one.name},
                     one.finding,
                     has_symbols ? one.always + one.named : one.always,
                     one.also_raises});
  }
  return hangs;
}

}  // namespace threadvitals::test
