#include "observer/watch/observer.hpp"

#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <stdexcept>

#include "observer/base/errand.hpp"
#include "observer/render/metrics.hpp"
#include "observer/render/printable.hpp"
#include "observer/watch/watch_loop.hpp"

namespace threadvitals::watch {
namespace {

std::string usable_name(std::string_view name) { return name.empty() ? "process" : render::valid_utf8(name); }

/// The agent may leave a look behind as it exits. A `Monitor`'s code may be unloaded, and a source may be
/// gone.
std::optional<base::Clock::duration> patience_for_looks(const ObserverOptions& options) {
  if (!options.own_ledger.empty() || options.source) return std::nullopt;
  return std::chrono::seconds(2);
}

}  // namespace

struct Observer::State {
  State(ObserverOptions given, base::Log& given_log)
      : options(std::move(given)),
        log(given_log),
        namer(group_namer(options.group_rules)),
        incidents(options, log),
        scheduler(patience_for_looks(options)) {}

  ~State() {
    for (const auto& [key, loop] : loops) stop(*loop, {.died = false});
  }

  std::shared_ptr<Service> listed(const std::string& name) {
    const std::lock_guard lock(mutex);
    if (const auto found = services.find(name); found != services.end()) return found->second;
    return services[name] = std::make_shared<Service>(name, incidents);
  }

  /// Null if it is not listed.
  std::shared_ptr<Service> find(std::string_view name) {
    const std::lock_guard lock(mutex);
    const auto found = services.find(name);
    return found != services.end() ? found->second : nullptr;
  }

  std::vector<std::shared_ptr<Service>> all() {
    const std::lock_guard lock(mutex);
    std::vector<std::shared_ptr<Service>> all;
    all.reserve(services.size());
    for (const auto& [name, service] : services) all.push_back(service);
    return all;
  }

  /// The target first. Throws std::invalid_argument if there are none.
  std::vector<std::shared_ptr<Process>> processes_of(std::string_view name) {
    const auto service = find(name);
    if (auto processes = service ? service->processes() : decltype(service->processes())();
        !processes.empty())
      return processes;
    throw std::invalid_argument("no process named '" + render::printable(name) + "' is being watched");
  }

  std::vector<model::ProcessStatus> statuses(bool with_groups) {
    const auto listed = all();
    std::vector<model::ProcessStatus> statuses;
    statuses.reserve(listed.size());
    for (const auto& service : listed) statuses.push_back(service->status(with_groups));
    return statuses;
  }

  /// The caller follows every other process too, so it must not hang with this one's memory.
  void prepare(const std::shared_ptr<WatchLoop>& loop) const {
    if (!patience_for_looks(options)) return loop->prepare();
    const auto work = [loop] {
      loop->prepare();
      return true;
    };
    base::Errand<bool>(work, std::chrono::seconds(1)).wait();
  }

  // These three are called with `change_mutex` held.

  void start(Service& service, pid_t pid, bool is_descendant) {
    const auto process = std::make_shared<Process>(service.findings().record(), pid, options, namer,
                                                   service.history(), is_descendant);
    if (pid == ::getpid() && !options.own_ledger.empty())
      process->set_ledger(snapshot::PoolSource::of_memory(options.own_ledger));
    const auto loop =
        std::make_shared<WatchLoop>(process, WatchLoop::Surroundings{service, incidents, listener, log});
    loops[{&service, pid}] = loop;
    try {
      prepare(loop);
      is_descendant ? service.add_descendant(process) : service.set_target(process);
      scheduler.add(loop);
    } catch (const std::exception&) {
      remove(service, pid, {.died = false});
      throw;
    }
  }

  void remove(Service& service, pid_t pid, Ending ending) {
    const auto loop = loops.extract({&service, pid});
    if (!loop) return;
    stop(*loop.mapped(), ending);
    service.remove(pid, ending.died
                            ? std::optional(model::Exit{pid, std::chrono::system_clock::now(), ending.signal})
                            : std::nullopt);
  }

  void stop(WatchLoop& loop, Ending ending) {
    scheduler.remove(loop);
    loop.finish(ending);
  }

  const ObserverOptions options;
  base::Log& log;
  const GroupNamer namer;
  /// Before the rest, so that it finishes what the loops gave it last.
  Incidents incidents;
  Scheduler scheduler;
  LedgerListener listener{scheduler};
  std::atomic<bool> has_limits = false;
  std::atomic<std::size_t> unwatched = 0;

  /// Guards `services`.
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<Service>, std::less<>> services;
  /// Guards `loops`, and is held while a process is attached or detached. It is taken before `mutex`.
  std::mutex change_mutex;
  std::map<std::pair<const Service*, pid_t>, std::shared_ptr<WatchLoop>> loops;
};

Observer::Observer(ObserverOptions options, base::Log& log)
    : state_(std::make_unique<State>(std::move(options), log)) {}

Observer::~Observer() = default;

void Observer::set_url(const std::string& url) { state_->incidents.set_url(url); }

void Observer::expect(std::string_view name) { state_->listed(usable_name(name)); }

std::string Observer::attach(std::string_view name, pid_t pid) {
  const std::lock_guard change(state_->change_mutex);
  const std::string base = usable_name(name);
  std::shared_ptr<Service> service = state_->listed(base);
  for (int suffix = 2; service->target(); ++suffix)
    service = state_->listed(base + '-' + std::to_string(suffix));
  state_->start(*service, pid, false);
  return service->name();
}

void Observer::set_identity(std::string_view name, model::Identity identity) {
  if (const auto service = state_->find(name)) service->set_identity(std::move(identity));
}

void Observer::set_unwatched(std::size_t processes) {
  state_->unwatched = processes;
  state_->has_limits = true;
}

void Observer::attach_descendant(std::string_view name, pid_t pid) {
  const std::lock_guard change(state_->change_mutex);
  const auto service = state_->find(name);
  if (!service || !service->history())
    throw std::invalid_argument("no process named '" + render::printable(name) + "' has been watched");
  state_->start(*service, pid, true);
}

void Observer::detach(std::string_view name, Ending ending) {
  const std::lock_guard change(state_->change_mutex);
  const auto service = state_->find(name);
  if (const auto target = service ? service->target() : nullptr)
    state_->remove(*service, target->pid(), ending);
}

void Observer::detach_descendant(std::string_view name, pid_t pid, Ending ending) {
  const std::lock_guard change(state_->change_mutex);
  if (const auto service = state_->find(name)) state_->remove(*service, pid, ending);
}

void Observer::forget(std::string_view name) {
  const std::lock_guard change(state_->change_mutex);
  const auto service = state_->find(name);
  if (!service || !service->processes().empty()) return;
  const std::lock_guard lock(state_->mutex);
  state_->services.erase(service->name());
}

std::vector<std::string> Observer::processes() const {
  std::vector<std::string> names;
  for (const auto& service : state_->all()) {
    if (!service->processes().empty()) names.push_back(service->name());
  }
  return names;
}

std::vector<model::ProcessStatus> Observer::status() { return state_->statuses(false); }

void Observer::want_briefing(std::string_view name) {
  const auto service = state_->find(name);
  if (!service) return;
  for (const auto& process : service->processes()) process->briefing().want(base::Clock::now());
}

std::uint64_t Observer::unwatched() const { return state_->unwatched; }

std::vector<model::ProcessStatus> Observer::scrape() { return state_->statuses(true); }

std::string Observer::metrics() {
  const base::Clock::time_point start = base::Clock::now();
  const std::vector<model::ProcessStatus> statuses = scrape();
  std::optional<model::Omissions> omissions;
  if (state_->has_limits) omissions = model::Omissions{state_->unwatched, state_->incidents.evicted()};
  return render::metrics(statuses, std::chrono::duration<double>(base::Clock::now() - start).count(),
                         omissions);
}

Observer::Dumps Observer::dumps(std::string_view name, bool lines) {
  Dumps dumps;
  for (const auto& process : state_->processes_of(name)) {
    try {
      dumps.taken.push_back(process->requested_dump(lines));
    } catch (const std::exception& error) {
      dumps.failures.emplace_back(error.what());
    }
  }
  return dumps;
}

std::vector<Observer::NamedHistory> Observer::histories() const {
  std::vector<NamedHistory> histories;
  for (const auto& service : state_->all()) {
    const auto store = service->history();
    if (!store) continue;
    const auto processes = service->processes();
    histories.push_back({.process = service->name(),
                         .lives = !processes.empty(),
                         .owner = processes.empty() ? store->owner() : processes.front()->recent_owner(),
                         .store = store});
  }
  return histories;
}

std::chrono::milliseconds Observer::history_length() const { return state_->options.history; }

std::vector<model::IncidentEntry> Observer::incidents() const { return state_->incidents.list(); }

std::shared_ptr<const model::Incident> Observer::incident(std::string_view id) const {
  return state_->incidents.find(std::string(id));
}

}  // namespace threadvitals::watch
