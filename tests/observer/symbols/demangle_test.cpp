#include "observer/symbols/demangle.hpp"

#include <doctest/doctest.h>

#include <array>

#include "observer/staged.hpp"
#include "observer/symbols/demangle_all.hpp"

namespace threadvitals::test {
namespace {

std::string safely_demangled(std::string name) {
  symbols::demangle_all(std::array{&name});
  return name;
}

/// The second and third parts of a name are "S0_" and "S1_", and so on in base 36.
std::string part(int number) {
  constexpr std::string_view digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return std::string("S") + (number < 36 ? "" : "1") + digits[number % 36] + "_";
}

/// `Both<U, U>` nested `levels` deep, for a name in which `f` is the only part before it.
std::string nested_both(int levels) {
  std::string type = "4Both";
  for (int i = 1; i < levels; ++i) type += "IS0_";
  type += "IiiE";
  for (int i = 1; i < levels; ++i) type += part(i) + "E";
  return type;
}

TEST_CASE("names are demangled, and other text is kept") {
  CHECK(safely_demangled("_ZN4shop3payEi.cold") == "shop::pay(int) [clone .cold]");
  CHECK(safely_demangled("_Z1fI" + nested_both(2) + "Evv") ==
        "void f<Both<Both<int, int>, Both<int, int> > >()");
  CHECK(safely_demangled("f") == "f");
  CHECK(safely_demangled("_Z!") == "_Z!");
}

TEST_CASE("both of Rust's manglings are read") {
  CHECK(symbols::demangled("_ZN4bank8transfer17hf0932b1ae26877f5E") == "bank::transfer");
  CHECK(symbols::demangled("_RNvCsjrHSEGnQ3l9_4bank8transfer") == "bank::transfer");
  CHECK(symbols::demangled("_Rest") == "_Rest");
  CHECK(safely_demangled("_ZN4core3ptr42drop_in_place$LT$alloc..string..String$GT$17h0123456789abcdefE") ==
        "core::ptr::drop_in_place<alloc::string::String>");
  // Link-time optimisation adds these suffixes.
  CHECK(safely_demangled("_ZN4bank8transfer17hf0932b1ae26877f5E.llvm.4711") == "bank::transfer");
  CHECK(safely_demangled("_RNvCsjrHSEGnQ3l9_4bank8transfer.llvm.4711") == "bank::transfer");
}

TEST_CASE("a Rust name that binds more lifetimes than can be counted stays mangled") {
  for (const std::string name : {"_RNvMINvC1a1bFGzzzzzzzzz_EuEu1c", "_RNvC1a1bINvC1a1bDGzzzzzzzz_EL_E"}) {
    REQUIRE_FALSE(symbols::is_cheap_to_demangle(name));
    CHECK(safely_demangled(name) == name);
  }
  // The same letters in a crate's hash.
  CHECK(safely_demangled("_RNvCsjrHSFGnQ3l9_4bank8transfer") == "bank::transfer");
}

TEST_CASE("a name is cut at the limit, between characters") {
  const std::string endless = safely_demangled("_Z1fI" + nested_both(60) + "Evv");
  CHECK(endless.size() == symbols::max_name_bytes);
  CHECK(endless.starts_with("void f<Both<Both<"));
  CHECK(endless.ends_with("..."));
  CHECK(safely_demangled(std::string(5000, 'x')) == std::string(4093, 'x') + "...");
  CHECK(symbols::cut_name("a订单处", 9) == "a订...");
}

TEST_CASE("a name on which the demangler would work for years without printing stays mangled") {
  std::string name;
  SUBCASE("a search for a pack") { name = "_Z1fIiEvDp" + nested_both(60); }
  SUBCASE("a conversion that is parsed by trial") {
    name = "_ZN1Acv";
    for (int i = 0; i < 60; ++i) name += "T_I";
    name += "i" + std::string(60, 'E') + "Ev";
  }
  CHECK_FALSE(symbols::is_cheap_to_demangle(name));
  // It costs a sound name that goes to the helper with it nothing.
  std::string costly = name, sound = "_Z1fIJiEEvDp1AIT_E1BS4_S4_S4_S4_S4_S4_S4_S4_S4_S4_S4_";
  REQUIRE_FALSE(symbols::is_cheap_to_demangle(sound));
  symbols::demangle_all(std::array{&costly, &sound});
  CHECK(costly == name);
  CHECK(sound.starts_with("void f<int>(A<int>, B, "));
}

TEST_CASE("letters of an identifier do not send a name to the helper") {
  CHECK(symbols::is_cheap_to_demangle("_Z13recv_dispatch1BS_S_S_S_S_S_S_S_S_S_S_S_"));
}

TEST_CASE("a frame whose name would take 48 MB has the start of it") {
  const model::Snapshot snapshot = Staged({built("long_names"), "1", "1"}).dump();
  const model::Thread thread = thread_named(snapshot, "long");
  check_complete_under(thread, "void f<Both<Both<");
  for (const model::Frame& frame : thread.frames) CHECK(frame.function.size() <= symbols::max_name_bytes);
}

TEST_CASE("deep stacks of long names have a limit in all, and a note says so") {
  const model::Snapshot snapshot = Staged({built("long_names"), "40", "900"}).dump();
  std::size_t bytes = 0;
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.name == "long") check_complete_under(thread, "void f<Both<Both<");
    for (const model::Frame& frame : thread.frames) bytes += frame.function.size();
  }
  CHECK(bytes < std::size_t{70} << 20);
  CHECK(std::ranges::count_if(snapshot.notes, [](auto& note) { return holds(note, "64 MiB"); }) == 1);
}

}  // namespace
}  // namespace threadvitals::test
