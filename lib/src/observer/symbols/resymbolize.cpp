#include "observer/symbols/resymbolize.hpp"

#include <algorithm>

#include "observer/model/spelling.hpp"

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

ModuleNames* Resymbolizer::names_of(const model::Module& module) {
  // Without a build id, nothing shows that a file here is the one that ran.
  if (module.build_id.empty()) return nullptr;
  ModuleFiles files{
      .path = module.path, .build_id = module.build_id, .debug_directories = debug_directories_};
  return &modules_.try_emplace({module.path, module.build_id}, std::move(files)).first->second.names;
}

void Resymbolizer::rename_process(model::Snapshot& snapshot) {
  std::vector<ModuleNames*> names;
  for (const model::Module& module : snapshot.modules) names.push_back(names_of(module));
  std::vector<model::Thread*> threads;
  for (model::Thread& thread : snapshot.threads) {
    threads.push_back(&thread);
    if (thread.wait) rename_lock(*thread.wait, snapshot.modules, names);
  }
  std::vector<std::string> notes = name_frames(threads, names, lines_);

  // Earlier notes on missing lines or names are about an attempt that this one replaces.
  if (lines_) std::erase_if(snapshot.notes, [](auto& note) { return note.starts_with(missing_lines_note); });
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == nullptr || names[i]->lacks_files()) continue;
    std::erase_if(snapshot.notes, [&](const std::string& note) {
      return note.starts_with(snapshot.modules[i].path + ' ') &&
             note.find(only_exported_names_note) != std::string::npos;
    });
  }
  for (std::string& note : notes) {
    if (std::ranges::count(snapshot.notes, note) == 0) snapshot.notes.push_back(std::move(note));
  }
}

void Resymbolizer::rename(model::Snapshot& snapshot) {
  rename_process(snapshot);
  for (model::Snapshot& other : snapshot.others) rename_process(other);
}

}  // namespace threadvitals::symbols
