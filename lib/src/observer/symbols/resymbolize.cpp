#include "observer/symbols/resymbolize.hpp"

#include <algorithm>
#include <deque>

#include "observer/model/spelling.hpp"
#include "observer/symbols/module_names.hpp"

namespace threadvitals::symbols {
namespace {

/// A lock that a stripped program could show only by its address.
void rename_lock(model::Wait& wait, std::span<const model::Module> modules,
                 std::span<ModuleNames* const> names) {
  if (wait.lock_name != model::hex_text(wait.lock_address)) return;
  for (std::size_t i = 0; i < modules.size(); ++i) {
    std::string name =
        names[i] != nullptr ? names[i]->variable_at(wait.lock_address - modules[i].load_bias) : "";
    if (!name.empty()) wait.lock_name = std::move(name);
  }
}

}  // namespace

void resymbolize(model::Snapshot& snapshot, const std::vector<std::string>& debug_directories, bool lines) {
  std::deque<ModuleFiles> files;
  std::deque<ModuleNames> owned;
  std::vector<ModuleNames*> names;
  for (const model::Module& module : snapshot.modules) {
    files.push_back(
        {.path = module.path, .build_id = module.build_id, .debug_directories = debug_directories});
    // Without a build id, nothing shows that a file here is the one that ran.
    names.push_back(module.build_id.empty() ? nullptr : &owned.emplace_back(files.back(), nullptr));
  }
  std::vector<model::Thread*> threads;
  for (model::Thread& thread : snapshot.threads) {
    threads.push_back(&thread);
    if (thread.wait) rename_lock(*thread.wait, snapshot.modules, names);
  }
  // Earlier notes on missing lines are about an attempt that this one replaces.
  if (lines) std::erase_if(snapshot.notes, [](auto& note) { return note.starts_with(missing_lines_note); });
  for (std::string& note : name_frames(threads, names, lines)) {
    if (std::ranges::count(snapshot.notes, note) == 0) snapshot.notes.push_back(std::move(note));
  }
}

}  // namespace threadvitals::symbols
