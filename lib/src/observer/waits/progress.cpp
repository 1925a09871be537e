#include "observer/waits/progress.hpp"

#include <functional>
#include <map>
#include <set>
#include <thread>

#include "observer/model/lookup.hpp"
#include "observer/waits/waits.hpp"

namespace threadvitals::waits {
namespace {

struct Awaited {
  /// Reads a number that changes when there is progress.
  std::function<std::uint64_t()> read;
  std::uint64_t first_reading = 0;
  std::vector<model::Wait*> waits;
};

/// By a lock's address, or by the inode of a pipe or socket.
std::map<std::uint64_t, Awaited> long_awaited(const Scene& scene, double seconds) {
  std::map<int, double> asleep;
  for (const source::Sample* sample : scene.samples)
    asleep[sample->thread.id] = model::seconds_asleep(sample->thread);

  std::map<std::uint64_t, Awaited> all;
  for (source::Sample* sample : scene.samples) {
    if (!sample->thread.wait || asleep[sample->thread.id] < seconds) continue;
    model::Wait& wait = *sample->thread.wait;
    if (wait.seconds_since_progress == 0) continue;
    if (model::is_lock(wait.kind) && wait.owner_id != 0 && asleep[wait.owner_id] < seconds) {
      Awaited& lock = all[wait.lock_address];
      lock.read = [&scene, sample] { return apparent_wait(scene.source, *sample->call).owner_namespace_id; };
      lock.waits.push_back(&wait);
    } else if (!wait.reader_pids.empty()) {
      Awaited& pipe = all[wait.resource.inode];
      pipe.read = [&scene, &wait, waited = std::chrono::duration<double>(asleep[sample->thread.id])] {
        return progress_of_readers(*scene.source.kernel(), wait.reader_pids, waited);
      };
      pipe.waits.push_back(&wait);
    }
  }
  return all;
}

}  // namespace

std::uint64_t progress_of_readers(const source::KernelView& kernel, const std::vector<int>& readers,
                                  std::chrono::duration<double> waited) {
  // A reader that runs without reading may be working through its buffer: 64 KiB of short lines, at 50 a
  // second, last four minutes. Or it may retry something for ever.
  constexpr std::chrono::minutes longest_buffer{5};
  return kernel.progress_of(readers, waited < longest_buffer);
}

void forget_sleep_of_woken_owners(const Scene& scene) {
  std::set<int> owners;
  for (const source::Sample* sample : scene.samples) {
    if (sample->thread.wait) owners.insert(sample->thread.wait->owner_id);
  }
  for (source::Sample* sample : scene.samples) {
    if (!sample->call || !owners.contains(sample->thread.id) || scene.source.is_still_waiting(*sample))
      continue;
    sample->thread.wait_seconds = 0;
    sample->thread.quiet_seconds.reset();
  }
}

void watch_for_progress(const Scene& scene, std::chrono::duration<double> long_wait) {
  if (long_wait.count() <= 0) return;
  std::map<std::uint64_t, Awaited> still = long_awaited(scene, long_wait.count());
  for (auto& [key, awaited] : still) awaited.first_reading = awaited.read();
  for (int round = 0; round < 20 && !still.empty(); ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::erase_if(still, [](const auto& entry) {
      const Awaited& awaited = entry.second;
      if (awaited.read() == awaited.first_reading) return false;
      for (model::Wait* wait : awaited.waits) wait->seconds_since_progress = 0;
      return true;
    });
  }
}

}  // namespace threadvitals::waits
