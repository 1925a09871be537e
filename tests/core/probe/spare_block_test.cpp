#include <array>
#include <thread>
#include <threadvitals/detail/spare_block.hpp>

#include "core/faults.hpp"
#include "core/pools.hpp"

namespace {

using Blocks = tv::detail::SpareBlock<std::array<char, 64>>;

/// Takes and gives back two blocks in turn, and counts the allocations.
std::int64_t allocations_for_two() {
  const std::int64_t before = tv::test::allocations;
  for (int i = 0; i < 2; ++i) Blocks::give_back(Blocks::take());
  return tv::test::allocations - before;
}

}  // namespace

// A block that is never freed shows under AddressSanitizer.
TEST_CASE("a thread reuses one spare block, wherever it was taken") {
  std::thread([] {
    void* first = Blocks::take();
    void* second = Blocks::take();
    void* elsewhere = nullptr;
    std::thread([&] { elsewhere = Blocks::take(); }).join();
    CHECK(first != second);
    Blocks::give_back(elsewhere);
    Blocks::give_back(first);
    std::thread(Blocks::give_back, second).join();
    CHECK(allocations_for_two() == 0);
    CHECK(Blocks::take() == elsewhere);
    Blocks::give_back(elsewhere);
  }).join();
}

TEST_CASE("a thread that is ending keeps no spare block") {
  struct Late {
    ~Late() { CHECK(allocations_for_two() == 2); }
  };
  std::thread([] {
    static thread_local const Late late;
    CHECK(allocations_for_two() == 1);
  }).join();
}
