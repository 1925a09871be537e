// A std::promise whose state lies behind a tag, which tells an observer whose task a waiter waits for. Not
// for applications.
#pragma once

#include <cstddef>
#include <future>
#include <memory>
#include <string_view>
#include <type_traits>

#include <threadvitals/detail/export.h>
#include <threadvitals/task.hpp>

namespace threadvitals::detail {

inline constexpr std::size_t task_tag_bytes = 32;
inline constexpr std::size_t future_state_bytes = 64;

/// One allocation holds a copy of the label, the tag, and room for the state.
THREADVITALS_EXPORT ledger::TaskTag* new_task_tag(std::string_view label);
THREADVITALS_EXPORT void delete_task_tag(ledger::TaskTag* tag) noexcept;

#if defined(__GLIBCXX__)

/// A promise of libstdc++'s allocates first its state, which is the same for every type, and then its result.
/// The state takes the room behind the tag, and owns the tag from then on.
template <class Value>
struct TagAllocator {
  using value_type = Value;

  explicit TagAllocator(ledger::TaskTag* given) noexcept : tag(given) {}
  template <class Other>
  TagAllocator(const TagAllocator<Other>& other) noexcept : tag(other.tag) {}

  Value* allocate(std::size_t count) {
    if constexpr (std::is_base_of_v<std::__future_base::_Result_base, Value>) {
      return std::allocator<Value>().allocate(count);
    } else {
      static_assert(sizeof(Value) <= future_state_bytes);
      static_assert(alignof(void*) % alignof(Value) == 0);
      return static_cast<Value*>(static_cast<void*>(reinterpret_cast<char*>(tag) + task_tag_bytes));
    }
  }

  void deallocate(Value* values, std::size_t count) noexcept {
    if constexpr (std::is_base_of_v<std::__future_base::_Result_base, Value>) {
      std::allocator<Value>().deallocate(values, count);
    } else {
      delete_task_tag(tag);
    }
  }

  bool operator==(const TagAllocator&) const = default;

  ledger::TaskTag* tag;
};

template <class Result>
struct TaggedPromise {
  explicit TaggedPromise(std::string_view label)
      : tag(new_task_tag(label)), promise(std::allocator_arg, TagAllocator<char>(tag)) {}

  /// Valid for as long as `promise` has its state.
  ledger::TaskTag* tag;
  std::promise<Result> promise;
};

#else

/// The futures of other standard libraries wait in ways that observers do not follow.
template <class Result>
struct TaggedPromise {
  explicit TaggedPromise(std::string_view /*label*/) {}

  ledger::TaskTag* tag = nullptr;
  std::promise<Result> promise;
};

#endif

}  // namespace threadvitals::detail
