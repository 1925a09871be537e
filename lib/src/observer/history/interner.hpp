#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <utility>

namespace threadvitals::history {

/// Keeps one copy of each distinct value, so that equal values have equal pointers. A value has `key()`,
/// which orders it, and `bytes()`, which is what it holds on the heap.
///
/// Not thread-safe, but the values are constant, and any thread may hold and drop pointers to them.
template <class Value>
class Interner {
 public:
  using Pointer = std::shared_ptr<const Value>;

  Pointer intern(Value value) {
    if (const auto known = values_.find(value); known != values_.end()) return *known;
    const Pointer& added = *values_.insert(std::make_shared<const Value>(std::move(value))).first;
    bytes_ += bytes_of(*added);
    return added;
  }

  /// Frees the values that nobody else points to.
  void collect() {
    std::erase_if(values_, [this](const Pointer& value) {
      if (value.use_count() > 1) return false;
      bytes_ -= bytes_of(*value);
      return true;
    });
  }

  std::size_t bytes() const { return bytes_; }

 private:
  struct Less {
    using is_transparent = void;
    bool operator()(const Pointer& a, const Pointer& b) const { return a->key() < b->key(); }
    bool operator()(const Pointer& a, const Value& b) const { return a->key() < b.key(); }
    bool operator()(const Value& a, const Pointer& b) const { return a.key() < b->key(); }
  };

  static std::size_t bytes_of(const Value& value) {
    // The set's node, the pointer's counts, and the allocator's headers.
    constexpr std::size_t overhead = 112;
    return overhead + sizeof value + value.bytes();
  }

  std::set<Pointer, Less> values_;
  std::size_t bytes_ = 0;
};

}  // namespace threadvitals::history
