#pragma once

#include <map>
#include <span>

#include "observer/model/pool.hpp"
#include "observer/runtimes/interpreter.hpp"
#include "observer/source/kernel_view.hpp"
#include "observer/source/thread_ids.hpp"
#include "observer/unwind/module_map.hpp"
#include "observer/waits/c_library.hpp"

namespace threadvitals::waits {

/// One process in the middle of a dump: all that a wait may be read from.
struct Scene {
  source::ProcessSource& source;
  unwind::ModuleMap& modules;
  source::ThreadIds& ids;
  /// Null if the process has none that can be read.
  runtimes::Interpreter* interpreter = nullptr;
  /// Their frames have their names, and none has been interrupted while it was blocked.
  std::span<source::Sample* const> samples;
  std::span<const model::Pool> pools;
  /// `samples` has every thread, so that a holder may be told by its stack.
  bool has_all_threads = false;
  /// The source shows one instant of the past, as a core file does.
  bool recorded = false;
  /// Leaves out what is dear to find and only of use to a reader: the members of an epoll set, other
  /// processes.
  bool brief = false;
  /// Clients have waited for long, so a wait that keeps retrying, or is for several things, is followed too.
  bool clients_wait = false;
  Runtime runtime = runtime_of(modules);
  /// What `sole_holder` has found, by lock and by the code that waits for it.
  mutable std::map<std::pair<std::uint64_t, std::uint64_t>, pid_t> holders;
  /// By a pipe's inode: the wait for which its readers were followed.
  mutable std::map<std::uint64_t, const model::Wait*> pipe_writers;
};

}  // namespace threadvitals::waits
