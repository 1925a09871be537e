// Where a process's functions call and jump to, read from their code.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "observer/unwind/module_map.hpp"

namespace threadvitals::unwind::aarch64 {

/// Where the linker's stub at `address` leads: an entry of the PLT, or a veneer for a distant function.
/// Nothing if no stub starts there.
std::optional<std::uint64_t> stub_target(symbols::LoadedImage& image, std::uint64_t address);

/// A function that call frame information describes. It is valid for one dump.
struct Function {
  Module* module = nullptr;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::span<const Branch> branches;

  bool holds(std::uint64_t address) const { return address >= start && address < end; }
};

/// The one that a branch to `address` arrives in, past any stubs.
std::optional<Function> function_at(std::uint64_t address, ModuleMap& modules);

/// The functions that may be running in place of one that was called: itself, and those that it jumps to.
struct TailCalls {
  std::vector<Function> functions;
  /// False if there may be others.
  bool complete = true;
};

TailCalls tail_calls_from(std::uint64_t address, ModuleMap& modules);

}  // namespace threadvitals::unwind::aarch64
