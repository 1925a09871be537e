#include "observer/incident/incident_index.hpp"

#include <algorithm>
#include <limits>

#include "observer/render/format.hpp"
#include "observer/render/json.hpp"

namespace threadvitals::incident {
namespace {

constexpr std::uint64_t most_bytes_in_memory = 16 << 20;

std::shared_ptr<const model::Incident> parse_incident(std::string_view json) {
  auto document = render::parse_json(json);
  auto* incident = std::get_if<model::Incident>(&document);
  if (incident == nullptr) throw std::runtime_error("it is a dump, not an incident");
  return std::make_shared<const model::Incident>(std::move(*incident));
}

/// The id with its folder, for an incident that shares its id with another.
std::string long_id(const IncidentIndex::Key& key) {
  std::string id = key.first + '-' + folder_name(key.second);
  std::ranges::replace_if(
      id, [](char c) { return c == '%' || c == '.' || c == '+' || c == '~'; }, '_');
  return id;
}

}  // namespace

void IncidentIndex::leave_log() {
  const std::lock_guard lock(mutex_);
  log_ = nullptr;
}

void IncidentIndex::warn(std::string_view message) {
  const std::lock_guard lock(mutex_);
  if (log_ != nullptr) log_->warning(message);
}

void IncidentIndex::include(const std::string& process) {
  const std::lock_guard lock(mutex_);
  if (!options_.lists_every_name) included_.insert(folder_name(process));
}

template <class Test>
std::vector<std::string> IncidentIndex::trim(const Key& newest, std::size_t most, std::uint64_t most_bytes,
                                             Test test) {
  // The one just added is counted first, also if the clock has been set back. Then comes the newest of each
  // graver kind, so that a flood of lesser incidents does not push it out. The rest follow, newest first.
  const Kept& added = index_.at(newest);
  using Entry = const Index::value_type*;
  std::vector<Entry> order, rest;
  std::set<model::Kind> graver_kinds;
  for (auto entry = index_.rbegin(); entry != index_.rend(); ++entry) {
    if (entry->first == newest || !test(entry->first.second, entry->second)) continue;
    const model::Kind kind = entry->second.entry.kind;
    const bool graver = !entry->second.damaged && model::is_graver(kind, added.entry.kind);
    (graver && graver_kinds.insert(kind).second ? order : rest).push_back(&*entry);
  }
  std::ranges::sort(order, model::is_graver, [](Entry entry) { return entry->second.entry.kind; });
  const Entry gravest = order.empty() ? nullptr : order.front();
  order.insert(order.end(), rest.begin(), rest.end());

  std::size_t count = 1;
  std::uint64_t bytes = added.bytes;
  std::vector<std::string> excess;
  for (const Entry entry : order) {
    const bool full = count >= most;
    count += entry->second.damaged ? 0 : 1;
    bytes += entry->second.bytes;
    if (!full && (bytes <= most_bytes || entry == gravest)) continue;
    excess.push_back(entry->first.first);
    index_.erase(Key(entry->first));
  }
  return excess;
}

std::vector<IncidentIndex::Key> IncidentIndex::trim_total(const Key& newest) {
  std::map<std::string, std::uint64_t> bytes_by_folder;
  std::uint64_t total = 0;
  for (const auto& [key, kept] : index_) {
    if (kept.in_memory) continue;
    total += kept.bytes;
    if (key != newest) bytes_by_folder[key.second] += kept.bytes;
  }
  std::vector<Key> excess;
  while (total > options_.max_total_bytes && !bytes_by_folder.empty()) {
    // The service that takes most room gives up the oldest of its least grave, so a noisy one does not push
    // out another's only deadlock.
    const auto largest =
        std::ranges::max_element(bytes_by_folder, {}, [](const auto& each) { return each.second; });
    auto least = index_.end();
    for (auto each = index_.begin(); each != index_.end(); ++each) {
      if (each->first.second != largest->first || each->second.in_memory || each->first == newest) continue;
      if (least == index_.end() || model::is_graver(least->second.entry.kind, each->second.entry.kind))
        least = each;
    }
    if (least == index_.end()) {
      bytes_by_folder.erase(largest);
      continue;
    }
    total -= least->second.bytes;
    largest->second -= least->second.bytes;
    excess.push_back(least->first);
    index_.erase(least);
  }
  return excess;
}

IncidentIndex::Key IncidentIndex::keep(model::Incident& incident) {
  std::unique_lock lock(mutex_);
  // The id has this moment, and not the event's, which another observer may record too.
  last_id_time_ =
      std::max<model::Time>(std::chrono::system_clock::now(), last_id_time_ + model::Time::duration(1));
  incident.entry.id = incident_id(last_id_time_, incident.entry.kind);
  lock.unlock();
  Key key{incident.entry.id, folder_name(incident.entry.process)};
  const auto files = std::make_shared<const Files>(
      Files{render::incident(incident, render::Format::text), render::json(incident)});

  lock.lock();
  index_[key] = {incident.entry, files->text.size() + files->json.size(), files};
  trim(key, options_.max_dumps, options_.max_dump_bytes,
       [&](const std::string& folder, const Kept& kept) { return kept.in_memory && folder == key.second; });
  trim(key, std::numeric_limits<std::size_t>::max(), most_bytes_in_memory,
       [](const std::string&, const Kept& kept) { return kept.in_memory != nullptr; });
  return key;
}

std::string IncidentIndex::public_id(Index::const_iterator kept) const {
  const bool is_shared = kept != index_.begin() && std::prev(kept)->first.first == kept->first.first;
  return is_shared ? long_id(kept->first) : kept->first.first;
}

IncidentIndex::Index::iterator IncidentIndex::locate(const std::string& id) {
  return std::ranges::find_if(index_, [&](const auto& each) {
    return id.starts_with(each.first.first) && (id == each.first.first || id == long_id(each.first));
  });
}

std::vector<model::IncidentEntry> IncidentIndex::entries() {
  const std::lock_guard lock(mutex_);
  std::vector<model::IncidentEntry> entries;
  for (auto kept = index_.begin(); kept != index_.end(); ++kept) {
    if (!kept->second.damaged) entries.emplace_back(kept->second.entry).id = public_id(kept);
  }
  std::ranges::sort(entries, std::greater(),
                    [](const auto& entry) { return std::tie(entry.time, entry.id); });
  return entries;
}

std::shared_ptr<const model::Incident> IncidentIndex::find_in_memory(const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto kept = locate(id);
  const auto files = kept != index_.end() ? kept->second.in_memory : nullptr;
  lock.unlock();
  return files ? parse_incident(files->json) : nullptr;
}

std::vector<IncidentIndex::Key> IncidentIndex::unwritten() {
  const std::lock_guard lock(mutex_);
  std::vector<Key> keys;
  for (const auto& [key, kept] : index_) {
    if (kept.in_memory) keys.push_back(key);
  }
  return keys;
}

Receipt IncidentIndex::write(const Key& key) {
  const IncidentFolder folder = folder_at(key.second);
  Receipt written{.path = folder.path_of(key.first, ".txt")};
  std::unique_lock lock(mutex_);
  if (!index_.contains(key)) return {.failure = "newer incidents took its place while the disk was slow"};
  Kept kept = index_[key];
  lock.unlock();
  if (!kept.in_memory) return written;
  try {
    folder.write(key.first, kept.in_memory->text, kept.in_memory->json);
  } catch (const std::system_error& error) {
    return {.failure = error.what()};
  }
  kept.in_memory.reset();
  lock.lock();
  index_[key] = std::move(kept);
  lock.unlock();

  refresh(key.second, true);
  if (!knows_all_folders_) refresh_all();
  lock.lock();
  if (!index_.contains(key)) return written;
  const std::vector<std::string> excess = trim(
      key, options_.max_dumps, options_.max_dump_bytes,
      [&](const std::string& name, const Kept& other) { return !other.in_memory && name == key.second; });
  const std::vector<Key> evicted = trim_total(key);
  lock.unlock();
  try {
    for (const std::string& id : excess) folder.remove(id);
    for (const auto& [id, name] : evicted) {
      folder_at(name).remove(id);
      ++evicted_;
    }
  } catch (const std::system_error& error) {
    warn(std::string("Old incidents are piling up: ") + error.what());
  }
  return written;
}

void IncidentIndex::refresh(const std::string& name, bool tidies) {
  const IncidentFolder folder = folder_at(name);
  std::map<std::string, std::uint64_t> on_disk;
  try {
    on_disk = folder.list(tidies);
  } catch (const std::system_error&) {
    return;  // It is another user's, or else the next write says why.
  }
  std::unique_lock lock(mutex_);
  std::erase_if(index_, [&](const auto& kept) {
    return kept.first.second == name && !kept.second.in_memory && !on_disk.contains(kept.first.first);
  });
  // Newest first, for a listing that does not wait for the end.
  for (auto item = on_disk.rbegin(); item != on_disk.rend(); ++item) {
    const Key key{item->first, name};
    if (const auto known = index_.find(key);
        known != index_.end() && (known->second.in_memory || known->second.bytes == item->second)) {
      continue;
    }
    lock.unlock();
    Kept kept{.bytes = item->second};
    bool is_known = true;
    try {
      kept.entry = render::parse_incident_entry(folder.read_json(key.first));
    } catch (const std::runtime_error& error) {
      // If it was removed meanwhile, or we are out of descriptors, the next look will tell.
      const auto* failure = dynamic_cast<const std::system_error*>(&error);
      is_known = failure == nullptr || failure->code() == std::errc::permission_denied;
      if (is_known)
        warn("Skipping the incident " + folder.path_of(key.first, ".json").string() + ": " + error.what());
      kept.damaged = true;
    }
    lock.lock();
    if (is_known) index_[key] = std::move(kept);
  }
}

void IncidentIndex::refresh_all() noexcept try {
  std::unique_lock lock(mutex_);
  std::set<std::string> folders = included_;
  for (const auto& [key, kept] : index_) folders.insert(key.second);
  lock.unlock();
  if (options_.lists_every_name) {
    for (std::string& name : names_in(options_.dump_directory)) folders.insert(std::move(name));
  }
  for (const std::string& folder : folders) refresh(folder, false);
  knows_all_folders_ = true;
} catch (const std::bad_alloc&) {
  warn("Cannot list the stored incidents: out of memory");
} catch (const std::exception&) {
  return;  // The next write says what is wrong with the directory.
}

std::shared_ptr<const model::Incident> IncidentIndex::read(const std::string& id) {
  const auto key_of = [&]() -> std::optional<Key> {
    const std::lock_guard lock(mutex_);
    const auto kept = locate(id);
    return kept != index_.end() ? std::optional(kept->first) : std::nullopt;
  };
  if (!key_of()) refresh_all();
  const std::optional<Key> key = key_of();
  if (!key) return nullptr;
  const IncidentFolder folder = folder_at(key->second);
  try {
    return parse_incident(folder.read_json(key->first));
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_such_file_or_directory) return nullptr;
    throw;
  } catch (const std::runtime_error&) {
    // The parser's message may quote the file, whose owner is now unknown.
    throw std::runtime_error(
        "the file " + folder.path_of(key->first, ".json").string() +
        " is damaged. `threadvitals show` says how, and the .txt beside it may be whole");
  }
}

}  // namespace threadvitals::incident
