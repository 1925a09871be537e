// How an adapter refers to a probe. Not for applications to name.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/detail/export.h>
#include <threadvitals/pool_probe.hpp>

namespace threadvitals::detail {

/// One word that may outlive the probe, and is copied with no shared count. It counts nothing once the
/// probe is gone, nor in a child that was forked after it was made. Any thread may call any member.
class THREADVITALS_EXPORT ProbeLink {
 public:
  explicit ProbeLink(PoolProbe& probe) noexcept : id_(probe.id()) {}

  /// As `PoolProbe::wrap`, for a pool that gives each function to one thread.
  template <class Label = CopiedLabel, class Text, class Function>
  [[nodiscard]] Wrapped<std::decay_t<Function>, Label, Callers::one> wrap(const Text& label,
                                                                          Function&& function) const {
    return {label, [&] { return Queued{id_, enqueue()}; }, std::forward<Function>(function)};
  }
  template <class Function>
  [[nodiscard]] auto wrap(Function&& function) const {
    return wrap<NoLabel>(NoLabel(), std::forward<Function>(function));
  }

  /// For pools that announce a thread's coming and going in two callbacks, with no scope for a guard.
  /// Either may be repeated. A thread that is inside a task or a worker guard does not leave.
  void join() const noexcept;
  void leave() const noexcept;

  std::uint64_t id() const noexcept { return id_; }
  bool operator==(const ProbeLink& other) const noexcept { return id_ == other.id_; }

 private:
  /// Returns `Queued::at`.
  std::uint64_t enqueue() const noexcept;

  std::uint64_t id_;
};

}  // namespace threadvitals::detail
