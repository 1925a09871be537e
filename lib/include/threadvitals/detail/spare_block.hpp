// Not for applications to name.
#pragma once

#include <new>
#include <utility>

namespace threadvitals::detail {

/// Memory for an `Object` that a thread makes and destroys over and over. Each thread keeps the last block
/// that it was given back, wherever that was taken, and frees it as it ends.
template <class Object>
class SpareBlock {
 public:
  static void* take() {
    void* block = std::exchange(slot_.block, nullptr);
    return block != nullptr ? block : allocate();
  }

  static void give_back(void* block) noexcept {
    if (slot_.open && slot_.block == nullptr) {
      slot_.block = block;
    } else {
      ::operator delete(block);
    }
  }

 private:
  /// Has no destructor, so that it costs no check to reach and outlasts the thread's other locals.
  struct Slot {
    void* block;
    bool open;
  };

  struct Keeper {
    Keeper() noexcept { slot_.open = true; }
    ~Keeper() { ::operator delete(std::exchange(slot_, {}).block); }
  };

  [[gnu::noinline]] static void* allocate() {
    static thread_local const Keeper keeper;
    return ::operator new(sizeof(Object));
  }

  static inline thread_local Slot slot_{};
};

}  // namespace threadvitals::detail
