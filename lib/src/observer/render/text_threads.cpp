#include "observer/render/text_threads.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::render {
namespace {

using Ink = TextPage::Ink;

/// "BLOCKED (mutex) in futex".
std::string state_text(const model::Thread& thread) {
  std::string text = model::spelled(thread.state, model::thread_state_names);
  if (thread.wait) {
    text += " (" + model::spelled(thread.wait->kind, model::wait_kind_names) + ')';
    if (!thread.wait->system_call.empty()) text += " in " + thread.wait->system_call;
  }
  if (thread.kernel_state == 'T' || thread.kernel_state == 't') text += ", stopped";
  if (thread.kernel_state == 'D') text += ", uninterruptible";
  return text;
}

std::string wait_detail(const model::Snapshot& snapshot, const model::Thread& thread) {
  const model::Wait& wait = *thread.wait;
  const model::Thread* owner = model::owner_of(snapshot, thread);
  std::string other = "thread " + std::to_string(wait.owner_id);
  if (owner != nullptr) other = model::thread_text(*owner);
  if (wait.owner_id == 0) other = "thread " + std::to_string(wait.owner_namespace_id) + ", which has exited";
  const bool owned = wait.owner_id != 0 || wait.owner_namespace_id != 0;
  if (wait.kind == model::WaitKind::join && owned) return "joins " + other;
  if (model::is_lock(wait.kind)) return "waits for " + wait.lock_name + (owned ? ", held by " + other : "");
  if (wait.descriptor) {
    return "fd " + std::to_string(*wait.descriptor) + (wait.resource.empty() ? "" : ": " + wait.resource);
  }
  return wait.resource;
}

void write_thread(TextPage& page, const model::Snapshot& snapshot, const model::Thread& thread) {
  page.add("  ").add(model::thread_text(thread), Ink::name);
  if (thread.task) {
    page.add("  pool " + thread.pool + ", ")
        .add(model::task_text(*thread.task) + " for " + model::duration_text(thread.task_seconds),
             Ink::caution);
  } else if (!thread.pool.empty()) {
    page.add("  pool " + thread.pool + ", idle");
  }
  if (const std::string detail = thread.wait ? wait_detail(snapshot, thread) : ""; !detail.empty()) {
    page.add("  " + detail);
  }
  if (thread.quiet_seconds.value_or(0) >= 5) {
    page.add("  has not run for " + model::duration_text(*thread.quiet_seconds), Ink::faint);
  }
  page.line();
}

void write_stack(TextPage& page, const model::Snapshot& snapshot, const model::Thread& thread) {
  std::size_t number = 0;
  for (const model::Frame& frame : thread.frames) {
    std::string mark = "    #" + std::to_string(number++);
    mark.resize(std::max<std::size_t>(mark.size() + 1, 9), ' ');
    page.add(mark, Ink::faint)
        .add(frame.function.empty() ? model::frame_text(snapshot, frame) : frame.function);
    if (!frame.file.empty()) page.add(" at ").add(frame.file + ':' + std::to_string(frame.line), Ink::name);
    const model::Module* module = model::module_of(snapshot, frame);
    if (frame.inlined) {
      page.add("  (inlined)", Ink::faint);
    } else if (module != nullptr && !frame.function.empty()) {
      page.add("  (" + module->name + '+' + model::hex_text(frame.module_offset) + ')', Ink::faint);
    }
    page.line();
  }
  if (thread.stack_complete) return;
  const std::string what = thread.frames.empty() ? "    no stack" : "    the stack is incomplete";
  page.line(thread.stack_problem.empty() ? what : what + ": " + thread.stack_problem, Ink::caution);
}

using StackKey = std::tuple<std::string, std::vector<std::uint64_t>, std::string>;

StackKey stack_key(const model::Thread& thread) {
  std::vector<std::uint64_t> addresses;
  addresses.reserve(thread.frames.size());
  for (const model::Frame& frame : thread.frames) addresses.push_back(frame.address);
  // A running thread is somewhere else in the same function at every look.
  if (!thread.wait && !addresses.empty() && !thread.frames[0].function.empty()) {
    addresses[0] = std::hash<std::string>()(thread.frames[0].function) + thread.frames[0].line;
  }
  return {state_text(thread), std::move(addresses), thread.stack_problem};
}

}  // namespace

std::string thread_list(const model::Snapshot& snapshot, std::span<const int> ids) {
  constexpr std::size_t most = 24;
  std::string list;
  for (const int id : ids.first(std::min(ids.size(), most))) {
    const model::Thread* thread = model::thread_with_id(snapshot, id);
    list +=
        (list.empty() ? "" : ", ") + (thread != nullptr ? model::thread_text(*thread) : std::to_string(id));
  }
  return ids.size() > most ? list + ", and " + std::to_string(ids.size() - most) + " more" : list;
}

void write_threads(TextPage& page, const model::Dump& dump) {
  std::unordered_map<int, std::size_t> first_finding;
  for (std::size_t i = 0; i < dump.findings.size(); ++i) {
    for (const int id : dump.findings[i].thread_ids) first_finding.emplace(id, i);
  }
  struct Group {
    std::size_t finding = 0;
    std::vector<const model::Thread*> threads;
  };
  std::vector<Group> groups;
  std::map<StackKey, std::size_t> group_of;
  std::vector<int> own;
  for (const model::Thread& thread : dump.snapshot.threads) {
    if (model::is_observer_at_rest(dump.snapshot, thread) && !first_finding.contains(thread.id)) {
      own.push_back(thread.id);
      continue;
    }
    const auto [entry, added] = group_of.emplace(stack_key(thread), groups.size());
    if (added) groups.push_back({.finding = dump.findings.size()});
    Group& group = groups[entry->second];
    group.threads.push_back(&thread);
    if (const auto found = first_finding.find(thread.id); found != first_finding.end()) {
      group.finding = std::min(group.finding, found->second);
    }
  }
  std::stable_sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
    return std::pair(a.finding, a.threads.size()) < std::pair(b.finding, b.threads.size());
  });

  for (const Group& group : groups) {
    const model::Thread& first = *group.threads.front();
    page.heading(model::count_text(group.threads.size(), "thread") + ' ' + state_text(first));
    for (const model::Thread* thread : group.threads) write_thread(page, dump.snapshot, *thread);
    write_stack(page, dump.snapshot, first);
  }
  if (own.empty()) return;
  page.heading(model::count_text(own.size(), "thread") +
               " of threadvitals, whose stacks are in the other formats");
  page.line("  " + thread_list(dump.snapshot, own));
}

void write_unnamed_modules(TextPage& page, const model::Snapshot& snapshot) {
  std::set<const model::Module*> unnamed;
  for (const model::Thread& thread : snapshot.threads) {
    for (const model::Frame& frame : thread.frames) {
      const model::Module* module = model::module_of(snapshot, frame);
      if (frame.function.empty() && module != nullptr) unnamed.insert(module);
    }
  }
  if (!unnamed.empty()) page.heading("Modules with unnamed frames");
  for (const model::Module* module : unnamed) {
    page.line("  " + module->path + "  " +
              (module->build_id.empty() ? "no build id" : "build id " + module->build_id));
  }
}

void write_profile(TextPage& page, std::span<const model::Dump> dumps) {
  struct Stack {
    const model::Snapshot* snapshot = nullptr;
    const model::Thread* example = nullptr;
    std::size_t count = 0;
  };
  std::map<StackKey, Stack> by_key;
  std::size_t total = 0;
  for (const model::Dump& dump : dumps) {
    for (const model::Thread& thread : dump.snapshot.threads) {
      ++by_key.emplace(stack_key(thread), Stack{&dump.snapshot, &thread}).first->second.count;
      ++total;
    }
  }
  std::vector<Stack> stacks;
  stacks.reserve(by_key.size());
  for (const auto& [key, stack] : by_key) stacks.push_back(stack);
  std::stable_sort(stacks.begin(), stacks.end(),
                   [](const Stack& a, const Stack& b) { return a.count > b.count; });

  for (const Stack& stack : stacks) {
    const double share = static_cast<double>(stack.count) / static_cast<double>(total);
    page.heading(model::count_text(stack.count, "sample") + " (" + model::decimal_text(share * 100, 1) +
                 "%) " + state_text(*stack.example));
    page.add("  such as ").line(model::thread_text(*stack.example), Ink::name);
    write_stack(page, *stack.snapshot, *stack.example);
  }
}

}  // namespace threadvitals::render
