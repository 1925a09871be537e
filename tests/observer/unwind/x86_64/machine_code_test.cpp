#include <dlfcn.h>
#include <doctest/doctest.h>

#include <random>

#include "observer/base/fields.hpp"
#include "observer/unwind/frame_depth.hpp"
#include "observer/unwind/x86_64/instruction.hpp"
#include "support/child.hpp"

namespace threadvitals::unwind {
namespace {

using Depths = std::vector<std::int64_t>;

std::vector<std::byte> bytes_of(std::string_view hex) {
  std::vector<std::byte> bytes;
  while (const auto byte = base::to_number<unsigned char>(base::take_word(hex), 16))
    bytes.push_back(std::byte{*byte});
  return bytes;
}

/// The depths at a call that stands between `before` and `after`.
Depths depths_between(const std::string& before, const std::string& after = "c9 c3") {
  const Code code{0x1000, bytes_of(before + " ff d0 " + after)};
  return frame_depths({&code, 1}, code.address + bytes_of(before).size());
}

// push rbp; mov rbp, rsp
const std::string prologue = "55 48 89 e5 ";

TEST_CASE("every instruction of the C library has the length that objdump gives it") {
  Dl_info library{};
  REQUIRE(::dladdr(::dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library) != 0);
  const auto listing = test::run({"objdump", "-d", "--insn-width=16", "--section=.text", library.dli_fname},
                                 {"DEBUGINFOD_URLS="});
  int checked = 0;
  for (std::string_view rest = listing.out; !rest.empty();) {
    const std::string_view line = base::take_until(rest, '\n');
    std::string_view fields = line;
    base::take_until(fields, '\t');
    const auto bytes = bytes_of(base::take_until(fields, '\t'));
    // objdump shows `fwait` as part of the next instruction.
    if (bytes.empty() || bytes.front() == std::byte{0x9b}) continue;
    const auto instruction = decode_instruction(bytes);
    if (!instruction || instruction->length != std::ssize(bytes)) FAIL(std::string(line));
    ++checked;
  }
  CHECK(checked > 100'000);
}

TEST_CASE("a frame's depth is its pushes and its locals") {
  CHECK(depths_between(prologue) == Depths{0});
  // endbr64; ...; push r12; mov r12, rdi; push rbx; sub rsp, 0x120
  CHECK(depths_between("f3 0f 1e fa " + prologue + "41 54 49 89 fc 53 48 81 ec 20 01 00 00") ==
        Depths{0x130});
  // add rsp, -128
  CHECK(depths_between(prologue + "48 83 c4 80") == Depths{128});
}

TEST_CASE("an early return does not change the depth of what follows it") {
  // sub rsp, 16; je over; leave; ret
  CHECK(depths_between(prologue + "48 83 ec 10 74 02 c9 c3") == Depths{16});
}

TEST_CASE("a frame made a page at a time has its whole size") {
  // lea r11, [rsp - 0x8000]; sub rsp, 0x1000; or qword [rsp], 0; cmp rsp, r11; jne back
  CHECK(depths_between(prologue +
                       "4c 8d 9c 24 00 80 ff ff 48 81 ec 00 10 00 00 48 83 0c 24 00 4c 39 dc 75 ef") ==
        Depths{0x8000});
}

TEST_CASE("an aligned frame has a few possible depths") {
  // and rsp, -32; sub rsp, 64
  CHECK(depths_between(prologue + "48 83 e4 e0 48 83 ec 40") == Depths{64, 72, 80, 88});
}

TEST_CASE("a frame of unknown size is refused") {
  CHECK(depths_between("53").empty());
  // sub rsp, rax: before the call, and after it
  CHECK(depths_between(prologue + "48 29 c4").empty());
  CHECK(depths_between(prologue, "48 29 c4 c9 c3").empty());
  // sub rsp, 16; jne back
  CHECK(depths_between(prologue + "48 83 ec 10 75 fa").empty());
}

TEST_CASE("a cold part has the depth of the function that jumps to it, and of no other") {
  const Code cold{0x1010, bytes_of("ff d0")};
  const std::vector<Code> joined{{0x1000, bytes_of(prologue + "48 83 ec 20 74 06 c9 c3")}, cold};
  const std::vector<Code> unrelated{{0x1000, bytes_of(prologue + "48 83 ec 20 ff d0 c9 c3")}, cold};
  CHECK(frame_depths(joined, cold.address) == Depths{32});
  CHECK(frame_depths(unrelated, cold.address).empty());
}

TEST_CASE("random bytes give a bounded answer") {
  std::mt19937 random(11);
  for (int round = 0; round < 20'000; ++round) {
    Code code{0x1000, bytes_of(prologue)};
    for (auto size = random() % 24; size > 0; --size) code.bytes.push_back(static_cast<std::byte>(random()));
    const Depths depths = frame_depths({&code, 1}, code.address + random() % 28);
    REQUIRE(depths.size() <= 128);
    REQUIRE((depths.empty() || depths.front() >= 0));
  }
}

TEST_CASE("a return address follows a call of any form") {
  for (const char* call :
       {"e8 01 02 03 04", "ff d0", "41 ff 54 24 08", "ff 15 01 02 03 04", "ff 94 c8 00 01 00 00"}) {
    CHECK(call_ending(bytes_of(std::string("90 90 90 ") + call)));
  }
  CHECK_FALSE(call_ending(bytes_of("90 90 90 e9 01 02 03 04")));
}

}  // namespace
}  // namespace threadvitals::unwind
