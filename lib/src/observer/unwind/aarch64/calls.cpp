#include "observer/unwind/aarch64/calls.hpp"

#include <algorithm>
#include <array>

#include "observer/unwind/aarch64/instruction.hpp"

namespace threadvitals::unwind::aarch64 {
namespace {

std::vector<Branch> branches_in(const Code& code) {
  std::vector<Branch> branches;
  std::uint64_t address = code.address;
  for (const Instruction instruction : instructions_in(code.bytes)) {
    if (const auto distance = instruction.branch_distance()) {
      branches.push_back({address, address + *distance, instruction.is_call()});
    } else if (instruction.is_call() || instruction.jumps_indirectly()) {
      branches.push_back({address, std::nullopt, instruction.is_call()});
    }
    address += Instruction::size;
  }
  return branches;
}

}  // namespace

// An entry of the PLT:  [bti]  adrp x16, page;  ldr x17, [x16, offset];  add x16, x16, offset;  [check]  br
// x17 A veneer:                    adrp x16, page;  add x16, x16, offset;  br x16
std::optional<std::uint64_t> stub_target(symbols::LoadedImage& image, std::uint64_t address) {
  constexpr std::uint32_t jump_to_x16 = 0xd61f0200, jump_to_x17 = 0xd61f0220;
  if (image.read<Instruction>(address).value_or(Instruction{}).is_hint()) address += Instruction::size;
  const auto code = image.read<std::array<Instruction, 4>>(address);
  if (!code) return std::nullopt;
  const auto [first, second, third, fourth] = *code;
  const auto page = first.page_from(address);
  if (!page || first.destination() != 16) return std::nullopt;
  if (second.matches(0xffc003ff, 0x91000210) && third.bits == jump_to_x16)
    return *page + second.field(10, 12);
  if (!second.matches(0xffc003ff, 0xf9400211) || (fourth.bits != jump_to_x17 && !fourth.is_hint()))
    return std::nullopt;
  return image.read<std::uint64_t>(*page + std::uint64_t{8} * second.field(10, 12));
}

std::optional<Function> function_at(std::uint64_t address, ModuleMap& modules) {
  // A veneer may lead to the PLT.
  constexpr int most_stubs = 2;
  for (int stubs = 0; stubs <= most_stubs; ++stubs) {
    Module* module = modules.module_at(address);
    if (module == nullptr) break;
    if (const auto target = stub_target(module->image, address)) {
      address = *target;
      continue;
    }
    UnwindRule& rule = module->rules.at(address, false);
    if (rule.state.empty()) break;
    if (!rule.branches) {
      const Code code = module->rules.code_of(rule);
      if (code.bytes.empty()) break;
      rule.branches = branches_in(code);
    }
    return Function{module, rule.start, rule.end, *rule.branches};
  }
  return std::nullopt;
}

TailCalls tail_calls_from(std::uint64_t address, ModuleMap& modules) {
  constexpr std::size_t most_functions = 12;
  TailCalls found;
  const auto add = [&](std::optional<std::uint64_t> target) {
    const auto function = target ? function_at(*target, modules) : std::nullopt;
    if (function && std::ranges::count(found.functions, function->start, &Function::start) > 0) return;
    if (function && found.functions.size() < most_functions) {
      found.functions.push_back(*function);
    } else {
      found.complete = false;
    }
  };
  add(address);
  for (std::size_t done = 0; done < found.functions.size();) {
    const Function function = found.functions[done++];
    for (const Branch& branch : function.branches) {
      if (!branch.is_call && !(branch.to && function.holds(*branch.to))) add(branch.to);
    }
  }
  return found;
}

}  // namespace threadvitals::unwind::aarch64
