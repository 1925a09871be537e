// Who was in an episode, and whom they waited for.
#include <algorithm>
#include <map>

#include "observer/history/episodes.hpp"

namespace threadvitals::history {
namespace {

/// Finds the value that has the most weight. Of equals, the first to get there wins.
template <class Key>
class Tally {
 public:
  void add(const Key& key, std::size_t weight) {
    const std::size_t total = weights_[key] += weight;
    if (total <= most_) return;
    most_ = total;
    leader_ = key;
  }
  /// A default value if nothing was added.
  const Key& leader() const { return leader_; }
  std::size_t size() const { return weights_.size(); }

 private:
  std::map<Key, std::size_t> weights_;
  std::size_t most_ = 0;
  Key leader_{};
};

class RunReader {
 public:
  RunReader(const Timeline& timeline, const Run& run) : timeline_(timeline), run_(run) {}

  wording::EpisodeEvidence read() {
    for (const Timeline::Stay& stay : run_.stays) {
      if (stay.first <= run_.peak && run_.peak < stay.end)
        evidence_.crowd.push_back(expander_.thread(*stay.entry));
      // Waits for different tasks have one cause if they are made in one place.
      if (stay.state().awaited != run_.stays.front().state().awaited) evidence_.await_one_thing = false;
    }
    add_link(run_.stays, 1);
    return std::move(evidence_);
  }

 private:
  /// One with the stack that was seen most, if any was seen. There must be a stay.
  static const Entry& most_typical(std::span<const Timeline::Stay> stays) {
    Tally<const StoredStack*> stacks;
    for (const Timeline::Stay& stay : stays) {
      if (!stay.state().stack->frames.empty()) stacks.add(stay.state().stack.get(), stay.end - stay.first);
    }
    const auto typical = std::ranges::find(
        stays, stacks.leader(), [](const Timeline::Stay& stay) { return stay.state().stack.get(); });
    return *(typical != stays.end() ? *typical : stays.front()).entry;
  }

  /// What a thread did in the samples in which these waited for it.
  std::vector<Timeline::Stay> stays_of_holder(int id, std::span<const Timeline::Stay> waiters) const {
    std::vector<Timeline::Stay> waiting;
    std::ranges::copy_if(waiters, std::back_inserter(waiting),
                         [id](const Timeline::Stay& stay) { return stay.state().activity.owner_id == id; });
    const std::vector<int> counts = timeline_.counts(waiting);
    std::vector<Timeline::Stay> stays;
    for (std::size_t i = run_.first; i < run_.end; ++i) {
      const Entry* entry = counts[i] > 0 ? timeline_.entry_at(id, i) : nullptr;
      if (entry != nullptr) stays.push_back({entry, i, i + 1});
    }
    return stays;
  }

  /// Adds the most typical of these stays to the chain, and then its holder.
  void add_link(std::vector<Timeline::Stay> stays, std::size_t holders) {
    constexpr std::size_t most_links = 5;
    const Entry& typical = most_typical(stays);
    const State& state = *typical.state;
    auto& chain = evidence_.chain;
    const auto is_same = [&](const auto& link) { return link.thread.id == typical.thread->id; };
    const bool is_repeated = !chain.empty() && (state.cause == run_.stays.front().state().cause ||
                                                std::any_of(chain.begin() + 1, chain.end(), is_same));
    chain.push_back({expander_.thread(typical), state.awaited, state.owner_pid, holders, is_repeated});
    if (is_repeated || !state.awaited || chain.size() == most_links) return;

    std::erase_if(stays, [&](const Timeline::Stay& stay) { return stay.state().awaited != state.awaited; });
    Tally<int> owners;
    for (const Timeline::Stay& stay : stays) {
      if (const int owner = stay.state().activity.owner_id; owner != 0)
        owners.add(owner, stay.end - stay.first);
    }
    if (owners.size() == 0) return;
    stays = stays_of_holder(owners.leader(), stays);
    if (!stays.empty()) add_link(std::move(stays), owners.size());
  }

  const Timeline& timeline_;
  const Run& run_;
  wording::EpisodeEvidence evidence_{.lasting = run_.lasting, .usual = run_.usual};
  Expander expander_{evidence_.process};
};

}  // namespace

wording::EpisodeEvidence evidence_of(const Timeline& timeline, const Run& run) {
  return RunReader(timeline, run).read();
}

}  // namespace threadvitals::history
