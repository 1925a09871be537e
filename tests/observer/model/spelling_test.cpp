#include "observer/model/spelling.hpp"

#include <doctest/doctest.h>

namespace threadvitals::model {

TEST_CASE("a short name has no return type, template arguments or parameters") {
  const std::pair<const char*, const char*> names[] = {
      {"main", "main"},
      {"<std::sys::sync::Mutex>::lock_contended", "std::sys::sync::Mutex::lock_contended"},
      {"<bank::Vault<u32> as core::ops::Drop>::drop", "bank::Vault::drop"},
      {"bank::audit::<u32>", "bank::audit"},
      {"shop::pay(int)", "shop::pay"},
      {"Db::query(std::basic_string<char, std::char_traits<char> > const&) const", "Db::query"},
      {"void std::this_thread::sleep_for<long, std::ratio<1l, 1l> >(std::chrono::duration<long> const&)",
       "std::this_thread::sleep_for"},
      {"std::vector<int, std::allocator<int> > shop::load<int>(int)", "shop::load"},
      {"unsigned long shop::sum<char>(char const*)", "shop::sum"},
      {"(anonymous namespace)::spin(int) [clone .constprop.0]", "spin"},
      {"void (anonymous namespace)::each<int>(int)", "each"},
      {"main::{lambda(int)#1}::operator()(int) const", "main::{lambda#1}::operator()"},
      {"Cart::total() const::{lambda()#2}::operator()() const", "Cart::total::{lambda#2}::operator()"},
      {"Money::operator<(Money const&) const", "Money::operator<"},
      {"std::ostream& shop::operator<< <int>(std::ostream&, Box<int>)", "shop::operator<<"},
      {"operator new(unsigned long)", "operator new"},
      {"shop::name[abi:cxx11](int)", "shop::name"},
      {"decltype(auto) shop::call<int>(int)", "shop::call"},
      {"decltype (f({parm#1})) shop::call<int>(int)", "shop::call"},
      {"JS:*checkout /srv/shop (old).js:12:3", "JS:*checkout /srv/shop (old).js:12:3"},
      {"name[abi:cxx11](int)", "name"},
  };
  for (const auto& [demangled, expected] : names) CHECK(short_function_name(demangled) == expected);
}

TEST_CASE("a group is a thread's name without its number") {
  CHECK(name_without_number("worker-12") == "worker");
  CHECK(name_without_number("rocksdb:low3") == "rocksdb:low");
  CHECK(name_without_number("io_2_ 7") == "io_2");
  CHECK(name_without_number("main") == "main");
  CHECK(name_without_number("42") == "unnamed");
  CHECK(name_without_number("") == "unnamed");
}

TEST_CASE("a time reads back as it was written, and nothing else reads as one") {
  const Time time(std::chrono::milliseconds(1'798'214'400'123));
  CHECK(time_text(time) == "2026-12-25T16:00:00.123Z");
  CHECK(time_from_text("2026-12-25T16:00:00.123Z") == time);
  for (const char* text : {"", "2026-12-25", "2026-02-30T16:00:00.123Z", "9999-12-25T16:00:00.123Z"}) {
    CHECK_FALSE(time_from_text(text));
  }
}

TEST_CASE("a duration has a unit that suits it") {
  CHECK(duration_text(0.0004) == "0.4 ms");
  CHECK(duration_text(0.35) == "350 ms");
  CHECK(duration_text(2.5) == "2.5 s");
  CHECK(duration_text(12.2) == "12 s");
  CHECK(duration_text(240) == "4 min");
  CHECK(duration_text(12'600) == "3.5 h");
}

}  // namespace threadvitals::model
