#include "observer/incident/incident_index.hpp"

#include <algorithm>
#include <set>

#include "observer/render/format.hpp"
#include "observer/render/json.hpp"

namespace threadvitals::incident {
namespace {

/// For each process name, as measured by the files that could not be written.
constexpr std::uint64_t most_bytes_in_memory = 16 << 20;
constexpr std::size_t most_retired = 64;

}  // namespace

IncidentIndex::IncidentIndex(const StorageOptions& options, base::Log& log)
    : directory_(options.dump_directory),
      max_count_(options.max_dumps),
      max_bytes_(options.max_dump_bytes),
      log_(&log) {}

void IncidentIndex::leave_log() {
  const std::lock_guard lock(mutex_);
  log_ = nullptr;
}

void IncidentIndex::warn(std::string_view message) {
  const std::lock_guard lock(mutex_);
  if (log_ != nullptr) log_->warning(message);
}

void IncidentIndex::warn_of_damage(const std::string& process, const std::string& id,
                                   const std::exception& error) {
  warn("Skipping the incident " + folder_of(process).path_of(id, ".json").string() + ": " + error.what());
}

void IncidentIndex::include(const std::string& process) {
  const std::lock_guard lock(mutex_);
  index_.try_emplace(process);
  std::erase(retired_, process);
}

void IncidentIndex::retire(const std::string& process) {
  const std::lock_guard lock(mutex_);
  const auto stored = index_.find(process);
  if (stored == index_.end()) return;
  if (stored->second.empty()) {
    index_.erase(stored);
    std::erase(retired_, process);
    return;
  }
  mark_retired(process);
}

void IncidentIndex::mark_retired(const std::string& process) {
  std::erase(retired_, process);
  retired_.push_back(process);
  if (retired_.size() <= most_retired) return;
  index_.erase(retired_.front());
  retired_.pop_front();
}

IncidentIndex::Files IncidentIndex::keep(const std::shared_ptr<model::Incident>& incident) {
  model::IncidentEntry& entry = incident->entry;
  std::unique_lock lock(mutex_);
  const auto is_taken = [&](const auto& stored) { return stored.second.contains(entry.id); };
  for (model::Time time = entry.time; entry.id.empty() || std::any_of(index_.begin(), index_.end(), is_taken);
       time += model::Time::duration(1)) {
    entry.id = incident_id(time, entry.kind);
  }
  lock.unlock();
  Files files{entry, render::incident(*incident, render::Format::text), render::json(*incident)};

  lock.lock();
  // The name may have been retired while this incident was captured.
  if (!index_.contains(entry.process)) mark_retired(entry.process);
  IncidentsById& stored = index_[entry.process];
  stored.insert_or_assign(entry.id, Kept{entry, files.text.size() + files.json.size(), incident});
  trim(stored, entry.id, false);
  return files;
}

std::vector<std::string> IncidentIndex::trim(IncidentsById& stored, const std::string& newest,
                                             bool files_too) const {
  // The one just added is counted first, also if the clock has been set back. Then comes the newest of each
  // graver kind, so that a flood of lesser incidents does not push it out. The rest follow, newest first.
  const Kept& added = stored.at(newest);
  using Entry = const IncidentsById::value_type*;
  std::vector<Entry> order, rest;
  std::set<model::Kind> graver_kinds;
  for (auto entry = stored.rbegin(); entry != stored.rend(); ++entry) {
    if (entry->first == newest) continue;
    const model::Kind kind = entry->second.entry.kind;
    const bool graver = !entry->second.damaged && model::is_graver(kind, added.entry.kind);
    (graver && graver_kinds.insert(kind).second ? order : rest).push_back(&*entry);
  }
  std::ranges::sort(order, model::is_graver, [](Entry entry) { return entry->second.entry.kind; });
  const Entry gravest = order.empty() ? nullptr : order.front();
  order.insert(order.end(), rest.begin(), rest.end());

  std::size_t count = 1;
  std::uint64_t bytes = added.bytes;
  std::uint64_t memory = added.in_memory ? added.bytes : 0;
  std::vector<std::string> excess, files;
  for (const Entry entry : order) {
    const auto& [id, kept] = *entry;
    const bool full = count >= max_count_;
    count += kept.damaged ? 0 : 1;
    bytes += kept.bytes;
    memory += kept.in_memory ? kept.bytes : 0;
    const bool fits = bytes <= max_bytes_ && (!kept.in_memory || memory <= most_bytes_in_memory);
    if (!full && (fits || entry == gravest)) continue;
    if (kept.in_memory || files_too) excess.push_back(id);
    if (!kept.in_memory && files_too) files.push_back(id);
  }
  for (const std::string& id : excess) stored.erase(id);
  return files;
}

std::vector<model::IncidentEntry> IncidentIndex::entries() {
  const std::lock_guard lock(mutex_);
  std::vector<model::IncidentEntry> entries;
  for (const auto& [process, stored] : index_) {
    for (const auto& [id, kept] : stored) {
      if (!kept.damaged) entries.push_back(kept.entry);
    }
  }
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) { return a.id > b.id; });
  return entries;
}

IncidentIndex::Place IncidentIndex::place_of(const std::string& id) {
  const std::lock_guard lock(mutex_);
  for (const auto& [process, stored] : index_) {
    const auto kept = stored.find(id);
    if (kept != stored.end() && !kept->second.damaged) return {process, kept->second.in_memory};
  }
  return {};
}

IncidentIndex::Receipt IncidentIndex::write(const Files& files) {
  const model::IncidentEntry& entry = files.entry;
  const IncidentFolder folder = folder_of(entry.process);
  const auto is_kept = [&] {
    return index_.contains(entry.process) && index_[entry.process].contains(entry.id);
  };
  refresh(entry.process);

  std::unique_lock lock(mutex_);
  if (!is_kept()) return {.failure = "newer incidents took its place while the disk was slow"};
  const std::vector<std::string> excess = trim(index_[entry.process], entry.id, true);
  lock.unlock();
  try {
    // First, since the room that this makes may be what a full disk needs.
    for (const std::string& id : excess) folder.remove(id);
  } catch (const std::system_error& error) {
    warn(std::string("Old incidents are piling up: ") + error.what());
  }
  try {
    folder.write(entry.id, files.text, files.json);
  } catch (const std::system_error& error) {
    return {.failure = error.what()};
  }
  lock.lock();
  if (is_kept()) index_[entry.process][entry.id].in_memory.reset();
  return {.path = folder.path_of(entry.id, ".txt")};
}

void IncidentIndex::refresh(const std::string& process) {
  const IncidentFolder folder = folder_of(process);
  std::vector<IncidentFolder::Item> items;
  try {
    items = folder.list();
  } catch (const std::system_error&) {
    return;  // The next write says why.
  }
  // The name may be retired whenever the mutex is free.
  const auto with_incidents = [&](const auto& use) {
    const std::lock_guard lock(mutex_);
    if (const auto stored = index_.find(process); stored != index_.end()) use(stored->second);
  };
  std::set<std::string> on_disk;
  // Newest first, for a listing that does not wait for the end.
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    on_disk.insert(item->id);
    bool is_new = false;
    with_incidents([&](const IncidentsById& stored) { is_new = !stored.contains(item->id); });
    if (!is_new) continue;
    Kept kept{.bytes = item->bytes};
    try {
      kept.entry = render::parse_incident_entry(folder.read_json(item->id));
      kept.entry.id = item->id;
    } catch (const std::system_error& error) {
      // Removed meanwhile, or out of descriptors: the next look will tell.
      if (error.code() != std::errc::permission_denied) continue;
      warn_of_damage(process, item->id, error);
      kept.damaged = true;
    } catch (const std::runtime_error& error) {
      warn_of_damage(process, item->id, error);
      kept.damaged = true;
    }
    with_incidents([&](IncidentsById& stored) { stored.emplace(item->id, std::move(kept)); });
  }
  with_incidents([&](IncidentsById& stored) {
    std::erase_if(stored,
                  [&](const auto& kept) { return !kept.second.in_memory && !on_disk.contains(kept.first); });
  });
}

void IncidentIndex::refresh_all() noexcept try {
  std::vector<std::string> processes;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [process, stored] : index_) processes.push_back(process);
  }
  for (const std::string& process : processes) refresh(process);
} catch (const std::bad_alloc&) {
  warn("Cannot list the stored incidents: out of memory");
} catch (const std::exception& error) {
  warn(error.what());
}

std::shared_ptr<const model::Incident> IncidentIndex::read(const std::string& process,
                                                           const std::string& id) try {
  auto document = render::parse_json(folder_of(process).read_json(id));
  auto* incident = std::get_if<model::Incident>(&document);
  if (incident == nullptr) throw std::runtime_error("it is a dump, not an incident");
  return std::make_shared<const model::Incident>(std::move(*incident));
} catch (const std::runtime_error& error) {
  warn_of_damage(process, id, error);
  return nullptr;
}

}  // namespace threadvitals::incident
