#include <array>
#include <memory>

#include "core/pools.hpp"

namespace {

template <std::size_t Bytes>
void check_task_of_size() {
  for (std::size_t length = 0; length <= tv::Task::max_label_size; ++length) {
    const std::string label(length, 'l');
    const auto ran = std::make_shared<int>(0);
    std::array<char, Bytes> bytes{};
    bytes.back() = 3;
    tv::Task first(label, [ran, bytes] { *ran += bytes.back(); });
    tv::Task second = std::move(first);
    REQUIRE(second.label() == label);
    second();
    REQUIRE(*ran == 3);
    REQUIRE(ran.use_count() == 1);
    REQUIRE_FALSE(second);
  }
}

}  // namespace

TEST_CASE("a task keeps its function and its label, whatever their sizes") {
  check_task_of_size<1>();
  check_task_of_size<24>();
  check_task_of_size<64>();
  check_task_of_size<65>();
  check_task_of_size<1000>();
}

TEST_CASE("a long label is cut between characters, and marked") {
  std::string label = "x";
  for (int i = 0; i < 100; ++i) label += "界";
  CHECK(tv::Task(label, [] {}).label() == label.substr(0, 115) + "...");
}

TEST_CASE("functions and results may be move-only, references or over-aligned") {
  struct alignas(128) Wide {
    char byte = 0;
  };
  int referred = 0;
  tv::ThreadPool pool;
  CHECK(*pool.submit([owned = std::make_unique<int>(4)]() mutable { return std::move(owned); }).get() == 4);
  CHECK(&pool.submit([&]() -> int& { return referred; }).get() == &referred);
  CHECK(pool.submit([wide = Wide()] { return reinterpret_cast<std::uintptr_t>(&wide) % 128; }).get() == 0);
  CHECK_THROWS_AS(pool.execute(tv::Task()), std::invalid_argument);
}
