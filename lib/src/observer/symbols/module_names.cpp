#include "observer/symbols/module_names.hpp"

#include <algorithm>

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

void read_all_lines(std::span<model::Thread* const> threads, std::span<ModuleNames* const> modules) {
  std::unordered_map<ModuleNames*, std::vector<std::uint64_t>> wanted;
  for (const model::Thread* thread : threads) {
    visit_real_frames(*thread, modules, [&](auto, auto, ModuleNames* names, std::uint64_t address) {
      if (names != nullptr) wanted[names].push_back(address);
    });
  }
  for (const auto& [names, addresses] : wanted) names->read_lines(addresses);
}

std::vector<model::Frame> frames_with_lines(const model::Thread& thread,
                                            std::span<ModuleNames* const> modules) {
  std::vector<model::Frame> frames;
  visit_real_frames(thread, modules, [&](auto first, auto index, ModuleNames* names, auto address) {
    const auto* chain = names != nullptr ? &names->locate(address, true) : nullptr;
    if (chain == nullptr || (chain->size() == 1 && chain->back().line == 0)) {
      frames.insert(frames.end(), thread.frames.begin() + first, thread.frames.begin() + index + 1);
      return;
    }
    for (const Location& location : *chain) {
      model::Frame& frame = frames.emplace_back(thread.frames[index]);
      frame.inlined = &location != &chain->back();
      if (frame.inlined) frame.function = location.function;
      frame.file = location.file;
      frame.line = location.line;
    }
  });
  return frames;
}

}  // namespace

const SymbolIndex& ModuleNames::symbols() {
  if (symbols_) return *symbols_;
  const auto binary = open_binary(files_);
  SymbolIndex index(binary ? binary->symbol_table(SHT_SYMTAB) : ElfFile::SymbolTable{});
  if (index.empty()) {
    if (const auto debug = open_debug_file(files_, binary))
      index = SymbolIndex(debug->symbol_table(SHT_SYMTAB));
  }
  lacks_files_ = !binary && index.empty() && files_.path.starts_with('/');
  if (index.empty() && binary) index = SymbolIndex(binary->symbol_table(SHT_DYNSYM));
  if (index.empty() && image_ != nullptr) index = SymbolIndex(exported_symbols(*image_));
  return symbols_.emplace(std::move(index));
}

void ModuleNames::read_lines(std::span<const std::uint64_t> addresses) {
  if (std::all_of(addresses.begin(), addresses.end(), [&](auto at) { return with_lines_.contains(at); }))
    return;
  const auto lines = SourceLines::open(files_);
  if (!lines) return;
  for (const std::uint64_t address : addresses) {
    if (with_lines_.contains(address)) continue;
    std::vector<Location> chain = lines->locate(address);
    if (chain.empty()) chain.emplace_back();
    // The symbol is the better name: DWARF's lacks scope and parameters for a function of one file.
    const std::string& symbol = locate(address, false).back().function;
    if (!symbol.empty()) chain.back().function = symbol;
    with_lines_.emplace(address, std::move(chain));
  }
}

const std::vector<Location>& ModuleNames::locate(std::uint64_t address, bool lines) {
  if (lines) {
    if (const auto known = with_lines_.find(address); known != with_lines_.end()) return known->second;
  }
  if (const auto known = plain_.find(address); known != plain_.end()) return known->second;
  auto symbol = symbols().find(address);
  std::vector<Location> chain{{.function = symbol ? std::move(symbol->name) : ""}};
  return plain_.emplace(address, std::move(chain)).first->second;
}

std::string ModuleNames::variable_at(std::uint64_t address) {
  const auto symbol = symbols().find(address);
  if (!symbol) return {};
  return symbol->offset == 0 ? symbol->name : symbol->name + "+" + std::to_string(symbol->offset);
}

void ModuleNames::refresh() {
  constexpr std::size_t max_remembered = 20'000;
  if (lacks_files_) symbols_.reset();
  if (lacks_files_ || plain_.size() > max_remembered) {
    plain_.clear();
    with_lines_.clear();
  }
  lacks_files_ = false;
}

void name_frames(std::span<model::Thread* const> threads, std::span<ModuleNames* const> modules, bool lines) {
  if (lines) read_all_lines(threads, modules);
  for (model::Thread* thread : threads) {
    visit_real_frames(*thread, modules, [&](auto, auto index, ModuleNames* names, auto address) {
      if (names == nullptr) return;
      const std::string& function = names->locate(address, lines).back().function;
      if (!function.empty()) thread->frames[index].function = function;
    });
    if (lines) thread->frames = frames_with_lines(*thread, modules);
  }
}

}  // namespace threadvitals::symbols
