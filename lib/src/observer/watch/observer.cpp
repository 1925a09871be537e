#include "observer/watch/observer.hpp"

#include <unistd.h>

#include <map>
#include <mutex>
#include <stdexcept>
#include <tuple>

#include "observer/render/metrics.hpp"
#include "observer/render/printable.hpp"
#include "observer/watch/watch_loop.hpp"

namespace threadvitals::watch {

struct Observer::State {
  /// A listed name.
  struct Slot {
    std::shared_ptr<ServiceFindings> findings;
    /// Of the last process that had the name.
    std::optional<model::Exit> exit;
    /// Null while it is absent.
    std::shared_ptr<Process> process;
    std::unique_ptr<WatchLoop> loop;
    /// That of the last process which had the name.
    std::shared_ptr<history::Store> history;
  };

  State(ObserverOptions given, base::Log& given_log)
      : options(std::move(given)),
        log(given_log),
        namer(group_namer(options.group_rules)),
        incidents(options, log) {}

  /// With `mutex` held.
  Slot& slot_named(const std::string& name) {
    auto slot = slots.find(name);
    if (slot != slots.end()) return slot->second;
    return slots[name] = {.findings = std::make_shared<ServiceFindings>(name, incidents)};
  }

  std::vector<model::ProcessStatus> statuses(bool with_groups) {
    std::vector<
        std::tuple<std::shared_ptr<ServiceFindings>, std::shared_ptr<Process>, std::optional<model::Exit>>>
        listed;
    {
      const std::lock_guard lock(mutex);
      for (const auto& [name, slot] : slots) listed.emplace_back(slot.findings, slot.process, slot.exit);
    }
    std::vector<model::ProcessStatus> all;
    for (const auto& [findings, process, exit] : listed) {
      model::ProcessStatus& status =
          all.emplace_back(process ? process->status(with_groups) : model::ProcessStatus());
      if (!process) status.exit = exit;
      findings->add_to(status);
    }
    return all;
  }

  const ObserverOptions options;
  base::Log& log;
  const GroupNamer namer;
  Incidents incidents;
  /// Held while a process is attached or detached, which can be slow; taken before `mutex`.
  std::mutex change_mutex;
  std::mutex mutex;
  /// Last, so that the loops stop first and the recorder then finishes what they gave it.
  std::map<std::string, Slot, std::less<>> slots;
};

namespace {

std::string usable_name(std::string_view name) { return name.empty() ? "process" : render::valid_utf8(name); }

}  // namespace

Observer::Observer(ObserverOptions options, base::Log& log)
    : state_(std::make_unique<State>(std::move(options), log)) {}

Observer::~Observer() = default;

void Observer::set_url(const std::string& url) { state_->incidents.set_url(url); }

void Observer::expect(std::string_view name) {
  const std::lock_guard lock(state_->mutex);
  state_->slot_named(usable_name(name));
}

std::string Observer::attach(std::string_view name, pid_t pid) {
  const std::lock_guard change(state_->change_mutex);
  std::unique_lock lock(state_->mutex);
  const std::string base = usable_name(name);
  State::Slot* slot = &state_->slot_named(base);
  for (int suffix = 2; slot->process; ++suffix)
    slot = &state_->slot_named(base + '-' + std::to_string(suffix));
  lock.unlock();

  const ObserverOptions& options = state_->options;
  auto process = std::make_shared<Process>(slot->findings->record(), pid, options, state_->namer);
  if (pid == ::getpid() && !options.own_ledger.empty()) {
    process->set_ledger(snapshot::PoolSource::of_memory(options.own_ledger));
  }
  slot->loop = std::make_unique<WatchLoop>(process, slot->findings, state_->incidents, state_->log);
  lock.lock();
  slot->history = process->shared_history();
  slot->process = std::move(process);
  return slot->findings->record()->name;
}

void Observer::detach(std::string_view process, Ending ending) {
  const std::lock_guard change(state_->change_mutex);
  std::unique_ptr<WatchLoop> loop;
  {
    const std::lock_guard lock(state_->mutex);
    const auto slot = state_->slots.find(process);
    if (slot == state_->slots.end() || !slot->second.process) return;
    if (ending.died)
      slot->second.exit = {slot->second.process->pid(), std::chrono::system_clock::now(), ending.signal};
    slot->second.process.reset();
    loop = std::move(slot->second.loop);
  }
  loop->finish(ending);
}

void Observer::forget(std::string_view process) {
  const std::scoped_lock locks(state_->change_mutex, state_->mutex);
  const auto slot = state_->slots.find(process);
  if (slot == state_->slots.end() || slot->second.process) return;
  state_->slots.erase(slot);
}

std::vector<std::string> Observer::processes() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<std::string> names;
  for (const auto& [name, slot] : state_->slots) {
    if (slot.process) names.push_back(name);
  }
  return names;
}

std::vector<model::ProcessStatus> Observer::status() { return state_->statuses(false); }

void Observer::want_briefing(std::string_view process) {
  const std::lock_guard lock(state_->mutex);
  if (const auto slot = state_->slots.find(process); slot != state_->slots.end() && slot->second.process)
    slot->second.process->briefing().want(base::Clock::now());
}

std::vector<model::ProcessStatus> Observer::scrape() { return state_->statuses(true); }

std::string Observer::metrics() {
  const base::Clock::time_point start = base::Clock::now();
  const std::vector<model::ProcessStatus> statuses = scrape();
  return render::metrics(statuses, std::chrono::duration<double>(base::Clock::now() - start).count());
}

std::shared_ptr<const model::Dump> Observer::dump(std::string_view process, bool lines) {
  std::shared_ptr<Process> found;
  {
    const std::lock_guard lock(state_->mutex);
    if (const auto slot = state_->slots.find(process); slot != state_->slots.end())
      found = slot->second.process;
  }
  if (!found)
    throw std::invalid_argument("no process named '" + render::printable(process) + "' is being watched");
  return found->requested_dump(lines);
}

std::vector<Observer::NamedHistory> Observer::histories() const {
  std::vector<NamedHistory> histories;
  std::vector<std::shared_ptr<Process>> processes;
  {
    const std::lock_guard lock(state_->mutex);
    for (const auto& [name, slot] : state_->slots) {
      if (!slot.history) continue;
      histories.push_back({.process = name, .lives = slot.process != nullptr, .store = slot.history});
      processes.push_back(slot.process);
    }
  }
  for (std::size_t i = 0; i < histories.size(); ++i)
    histories[i].owner = processes[i] ? processes[i]->owner() : histories[i].store->owner();
  return histories;
}

std::chrono::milliseconds Observer::history_length() const { return state_->options.history; }

std::vector<model::IncidentEntry> Observer::incidents() const { return state_->incidents.list(); }

std::shared_ptr<const model::Incident> Observer::incident(std::string_view id) const {
  return state_->incidents.find(std::string(id));
}

}  // namespace threadvitals::watch
