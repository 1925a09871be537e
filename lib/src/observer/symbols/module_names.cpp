#include "observer/symbols/module_names.hpp"

#include <algorithm>
#include <unordered_set>

#include "observer/symbols/demangle.hpp"
#include "observer/symbols/source_lines.hpp"

namespace threadvitals::symbols {
namespace {

/// A return address may already belong to the next line, or the next function: look inside the call.
/// The frame that a signal handler returns to was never called from, so its address is exact too.
std::uint64_t address_to_name(std::span<const model::Frame> frames, std::size_t index, bool innermost) {
  const bool before_interrupted = index + 1 < frames.size() && frames[index + 1].interrupted;
  const bool exact = innermost || frames[index].interrupted || before_interrupted;
  return frames[index].module_offset - (exact ? 0 : 1);
}

/// Calls `visit(first, index, names, address)` for each real frame; those from `first` on are inlined in it.
template <class Visit>
void visit_real_frames(const model::Thread& thread, std::span<ModuleNames* const> modules, Visit visit) {
  std::size_t first = 0;
  for (std::size_t index = 0; index < thread.frames.size(); ++index) {
    const model::Frame& frame = thread.frames[index];
    if (frame.inlined) continue;
    ModuleNames* names = frame.module && *frame.module < modules.size() ? modules[*frame.module] : nullptr;
    visit(first, index, names, address_to_name(thread.frames, index, first == 0));
    first = index + 1;
  }
}

/// Each frame has its own copy of its name, so deep stacks multiply a long one. This counts those bytes.
class NameBudget {
 public:
  bool is_spent() const { return spent_ > max_bytes; }
  void spend(std::size_t bytes) { spent_ += bytes; }

  std::string copy_of(const std::string& name) {
    spend(name.size());
    return is_spent() ? cut_name(name, short_name_bytes) : name;
  }

  static constexpr const char* note =
      "The frames' names take more than 64 MiB, so the later ones are cut to 128 bytes, and have no lines.";

 private:
  static constexpr std::size_t max_bytes = std::size_t{64} << 20;
  static constexpr std::size_t short_name_bytes = 128;

  std::size_t spent_ = 0;
};

/// Returns the notes on modules whose names or lines could not be read.
std::vector<std::string> read_modules(std::span<model::Thread* const> threads,
                                      std::span<ModuleNames* const> modules, bool lines) {
  std::vector<std::unordered_set<std::uint64_t>> wanted(modules.size());
  for (const model::Thread* thread : threads) {
    visit_real_frames(*thread, modules, [&](auto, auto index, ModuleNames* names, std::uint64_t address) {
      if (names != nullptr) wanted[*thread->frames[index].module].insert(address);
    });
  }
  constexpr std::chrono::seconds time_for_lines{30};
  const auto deadline = std::chrono::steady_clock::now() + time_for_lines;
  std::vector<std::string> notes;
  for (std::size_t i = 0; i < modules.size(); ++i) {
    if (wanted[i].empty()) continue;
    const std::vector<std::uint64_t> addresses(wanted[i].begin(), wanted[i].end());
    modules[i]->read_names(addresses);
    if (auto note = modules[i]->note_on_names()) notes.push_back(std::move(*note));
    if (!lines) continue;
    if (auto note = modules[i]->read_lines(addresses, deadline)) notes.push_back(std::move(*note));
  }
  return notes;
}

std::vector<model::Frame> frames_with_lines(const model::Thread& thread,
                                            std::span<ModuleNames* const> modules, NameBudget& budget) {
  std::vector<model::Frame> frames;
  visit_real_frames(thread, modules, [&](auto first, auto index, ModuleNames* names, auto address) {
    const auto* chain = names != nullptr && !budget.is_spent() ? &names->locate(address, true) : nullptr;
    if (chain == nullptr || (chain->size() == 1 && chain->back().line == 0)) {
      frames.insert(frames.end(), thread.frames.begin() + first, thread.frames.begin() + index + 1);
      return;
    }
    for (const Location& location : *chain) {
      model::Frame& frame = frames.emplace_back(thread.frames[index]);
      frame.inlined = &location != &chain->back();
      if (frame.inlined) {
        budget.spend(sizeof frame);
        frame.function = budget.copy_of(location.function);
      }
      budget.spend(location.file.size());
      frame.file = location.file;
      frame.line = location.line;
    }
  });
  return frames;
}

}  // namespace

const std::vector<Location>& ModuleNames::remember(Chains& chains, std::uint64_t address,
                                                   std::vector<Location> chain) {
  bytes_ += sizeof(Chains::value_type);
  for (const Location& location : chain) {
    bytes_ += sizeof location + location.function.size() + location.file.size();
  }
  return chains.emplace(address, std::move(chain)).first->second;
}

std::optional<std::string> ModuleNames::read_lines(std::vector<std::uint64_t> addresses,
                                                   std::chrono::steady_clock::time_point deadline) {
  std::erase_if(addresses, [&](std::uint64_t address) { return with_lines_.contains(address); });
  if (addresses.empty()) return std::nullopt;
  std::sort(addresses.begin(), addresses.end());
  read_names(addresses);
  SourceLines lines = read_source_lines(files_, addresses, deadline);
  for (std::size_t i = 0; i < lines.chains.size(); ++i) {
    // The symbol is the better name: DWARF's lacks scope and parameters for a function of one file.
    if (const auto symbol = symbols_.find(addresses[i])) lines.chains[i].back().function = symbol->name;
    remember(with_lines_, addresses[i], std::move(lines.chains[i]));
  }
  if (lines.failure.empty()) return std::nullopt;
  return std::string(missing_lines_note) + files_.path + ": " + lines.failure +
         ". `threadvitals show --lines` can add them to a JSON dump later, or on another machine.";
}

const std::vector<Location>& ModuleNames::locate(std::uint64_t address, bool lines) {
  if (lines) {
    if (const auto known = with_lines_.find(address); known != with_lines_.end()) return known->second;
  }
  if (const auto known = plain_.find(address); known != plain_.end()) return known->second;
  const auto symbol = symbols_.find(address);
  return remember(plain_, address, {{.function = std::string(symbol ? symbol->name : "")}});
}

std::string ModuleNames::variable_at(std::uint64_t address) {
  const auto symbol = symbols_.find(address);
  if (!symbol) return {};
  return std::string(symbol->name) + (symbol->offset == 0 ? "" : "+" + std::to_string(symbol->offset));
}

std::optional<std::string> ModuleNames::note_on_names() const {
  const std::string& problem = symbols_.mini_debug_info_problem();
  if (problem.empty()) return std::nullopt;
  return files_.path + " has a .gnu_debugdata section that " + problem +
         std::string(only_exported_names_note) +
         " Give its debug file with --debug-dir, or try --debuginfod.";
}

void ModuleNames::refresh() {
  symbols_.drop_unused_tables();
  constexpr std::size_t max_remembered_bytes = std::size_t{2} << 20;
  if (symbols_.has_provisional_answers() || bytes_ > max_remembered_bytes) {
    plain_ = Chains();
    with_lines_ = Chains();
    bytes_ = 0;
  }
  symbols_.forget_provisional_answers();
  if (symbols_.bytes() > max_remembered_bytes) symbols_.forget_all();
}

std::vector<std::string> name_frames(std::span<model::Thread* const> threads,
                                     std::span<ModuleNames* const> modules, bool lines) {
  std::vector<std::string> notes = read_modules(threads, modules, lines);
  NameBudget budget;
  for (model::Thread* thread : threads) {
    visit_real_frames(*thread, modules, [&](auto, auto index, ModuleNames* names, auto address) {
      if (names == nullptr) return;
      const std::string& function = names->locate(address, lines).back().function;
      if (!function.empty()) thread->frames[index].function = budget.copy_of(function);
    });
    if (lines) thread->frames = frames_with_lines(*thread, modules, budget);
  }
  if (budget.is_spent()) notes.emplace_back(NameBudget::note);
  return notes;
}

}  // namespace threadvitals::symbols
