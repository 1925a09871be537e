import assert from "node:assert/strict";
import { test } from "node:test";
import { shortName } from "../../lib/src/observer/http/page/words.js";

test("a function's short name has no return type, template arguments or parameters", () => {
  for (const [demangled, short] of Object.entries({
    recv: "recv",
    "Db::query(std::vector<int, std::allocator<int> > const&) const &": "Db::query",
    "void bank::transfer<std::mutex, std::mutex>(std::mutex&, std::mutex&)": "bank::transfer",
    "std::vector<int> const& (anonymous namespace)::load<int>(int)": "load",
    "shop::pay(int)::{lambda()#1}::operator()() const [clone .cold]": "shop::pay::{lambda#1}::operator()",
    "Cart::total() const::{lambda(int)#2}::operator()(int) const": "Cart::total::{lambda#2}::operator()",
    "Log& operator<< <int>(Log&, int)": "operator<<",
    "Handle::operator->() const": "Handle::operator->",
    "Handle::operator bool() const": "Handle::operator bool",
    "operator new(unsigned long)": "operator new",
    "Cart::name[abi:cxx11]() const": "Cart::name",
    "<T as core::fmt::Debug>::fmt": "<T as core::fmt::Debug>::fmt",
  })) {
    assert.equal(shortName(demangled), short);
  }
});
