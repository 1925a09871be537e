#include "watch/incident_store.hpp"

#include <algorithm>

#include "render/format.hpp"
#include "render/json.hpp"

namespace threadvitals::watch {
namespace {

/// For each process name, as measured by the files that could not be written.
constexpr std::uint64_t most_bytes_in_memory = 16 << 20;

/// A daemon changes its working directory after it has started.
std::filesystem::path anchored(const std::filesystem::path& directory) {
  std::error_code error;
  const auto path = directory.empty() ? directory : std::filesystem::absolute(directory, error);
  return error ? directory : path;
}

}  // namespace

IncidentStore::IncidentStore(const ObserverOptions& options, Log& log)
    : directory_(anchored(options.dump_directory)),
      max_count_(options.max_dumps),
      max_bytes_(options.max_dump_bytes),
      log_(log) {}

void IncidentStore::include(const std::string& process) {
  const std::lock_guard lock(mutex_);
  shelves_.try_emplace(process);
}

void IncidentStore::warn_of_damage(const std::string& process, const std::string& id,
                                   const std::exception& error) {
  log_.warning("Skipping the incident " + folder_of(process).path_of(id, ".json").string() + ": " +
               error.what());
}

void IncidentStore::refresh(const std::string& process) {
  if (directory_.empty()) return;
  const IncidentFolder folder = folder_of(process);
  std::vector<IncidentFolder::Item> items;
  try {
    items = folder.list();
  } catch (const std::system_error& error) {
    return log_.debug(error.what());
  }
  std::set<std::string> on_disk;
  // Newest first, for a listing that does not wait for the end.
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    on_disk.insert(item->id);
    if (const std::lock_guard lock(mutex_); shelves_[process].contains(item->id)) continue;
    Kept kept{.bytes = item->bytes};
    try {
      kept.entry = render::parse_incident_entry(folder.read_json(item->id));
      kept.entry.id = item->id;
    } catch (const std::system_error& error) {
      // Removed meanwhile, or out of descriptors: the next look will tell.
      if (error.code() == std::errc::permission_denied) warn_of_damage(process, item->id, error);
      if (error.code() != std::errc::permission_denied) continue;
      kept.damaged = true;
    } catch (const std::runtime_error& error) {
      warn_of_damage(process, item->id, error);
      kept.damaged = true;
    }
    const std::lock_guard lock(mutex_);
    shelves_[process].emplace(item->id, std::move(kept));
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(shelves_[process],
                [&](const auto& kept) { return !kept.second.in_memory && !on_disk.contains(kept.first); });
}

void IncidentStore::refresh_all() {
  try {
    const std::lock_guard disk(disk_mutex_);
    std::vector<std::string> processes;
    {
      const std::lock_guard lock(mutex_);
      for (const auto& [process, shelf] : shelves_) processes.push_back(process);
    }
    for (const std::string& process : processes) refresh(process);
  } catch (const std::bad_alloc&) {
    log_.warning("Cannot list the stored incidents: out of memory");
  } catch (const std::exception& error) {
    log_.warning(error.what());
  }
  const std::lock_guard lock(mutex_);
  refresh_deadline_.reset();
  refreshed_.notify_all();
}

void IncidentStore::trim(const std::string& process, const std::string& newest) {
  std::vector<std::string> files;
  {
    const std::lock_guard lock(mutex_);
    Shelf& shelf = shelves_[process];
    // The one just added is counted first, also if the clock has been set back.
    const Kept& added = shelf.at(newest);
    std::size_t count = 1;
    std::uint64_t bytes = added.bytes;
    std::uint64_t memory = added.in_memory ? added.bytes : 0;
    std::vector<std::string> excess;
    for (auto entry = shelf.rbegin(); entry != shelf.rend(); ++entry) {
      const auto& [id, kept] = *entry;
      if (id == newest) continue;
      const bool full = count >= max_count_;
      count += kept.damaged ? 0 : 1;
      bytes += kept.bytes;
      memory += kept.in_memory ? kept.bytes : 0;
      if (!full && bytes <= max_bytes_ && (!kept.in_memory || memory <= most_bytes_in_memory)) continue;
      excess.push_back(id);
      if (!kept.in_memory) files.push_back(id);
    }
    for (const std::string& id : excess) shelf.erase(id);
  }
  try {
    for (const std::string& id : files) folder_of(process).remove(id);
  } catch (const std::system_error& error) {
    log_.warning(std::string("Old incidents are piling up: ") + error.what());
  }
}

IncidentStore::Receipt IncidentStore::add(const std::shared_ptr<model::Incident>& incident) {
  model::IncidentEntry& entry = incident->entry;
  std::unique_lock lock(mutex_);
  const auto is_taken = [&](const auto& shelf) { return shelf.second.contains(entry.id); };
  for (model::Time time = entry.time;
       entry.id.empty() || std::any_of(shelves_.begin(), shelves_.end(), is_taken);
       time += model::Time::duration(1)) {
    entry.id = incident_id(time, entry.kind);
  }
  lock.unlock();
  const std::string text = render::incident(*incident, render::Format::text);
  const std::string json = render::json(*incident);

  // It is served from memory until it is on disk, which a disk that hangs puts off for good.
  lock.lock();
  shelves_[entry.process][entry.id] = {entry, text.size() + json.size(), incident};
  lock.unlock();

  const std::lock_guard disk(disk_mutex_);
  refresh(entry.process);
  // First, since the room that this makes may be what a full disk needs.
  trim(entry.process, entry.id);
  if (directory_.empty()) return {};
  const IncidentFolder folder = folder_of(entry.process);
  try {
    folder.write(entry.id, text, json);
  } catch (const std::system_error& error) {
    return {.failure = error.what()};
  }
  lock.lock();
  shelves_[entry.process].at(entry.id).in_memory.reset();
  return {.path = folder.path_of(entry.id, ".txt")};
}

std::vector<model::IncidentEntry> IncidentStore::list() {
  std::unique_lock lock(mutex_);
  if (!refresh_deadline_ && !directory_.empty() && lane_.post([this] { refresh_all(); })) {
    refresh_deadline_ = Clock::now() + std::chrono::seconds(1);
    lock.unlock();
    lane_.help();
    lock.lock();
  }
  if (refresh_deadline_) {
    refreshed_.wait_until(lock, Clock::time_point(*refresh_deadline_), [this] { return !refresh_deadline_; });
  }
  std::vector<model::IncidentEntry> entries;
  for (const auto& [process, shelf] : shelves_) {
    for (const auto& [id, kept] : shelf) {
      if (!kept.damaged) entries.push_back(kept.entry);
    }
  }
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) { return a.id > b.id; });
  return entries;
}

std::shared_ptr<const model::Incident> IncidentStore::find(const std::string& id) {
  const auto holds_it = [&](const auto& shelf) { return shelf.second.contains(id); };
  std::unique_lock lock(mutex_);
  if (std::none_of(shelves_.begin(), shelves_.end(), holds_it)) {
    lock.unlock();
    list();
    lock.lock();
  }
  const auto shelf = std::find_if(shelves_.begin(), shelves_.end(), holds_it);
  if (shelf == shelves_.end()) return nullptr;
  if (const Kept& kept = shelf->second.at(id); kept.in_memory || kept.damaged) return kept.in_memory;
  const std::string process = shelf->first;
  lock.unlock();

  try {
    auto document = render::parse_json(folder_of(process).read_json(id));
    auto* incident = std::get_if<model::Incident>(&document);
    if (incident == nullptr) throw std::runtime_error("it is a dump, not an incident");
    return std::make_shared<const model::Incident>(std::move(*incident));
  } catch (const std::runtime_error& error) {
    warn_of_damage(process, id, error);
    return nullptr;
  }
}

}  // namespace threadvitals::watch
