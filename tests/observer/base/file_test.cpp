#include "observer/base/file.hpp"

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <fstream>
#include <limits>

#include "observer/source/live/proc/memory.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::base {
namespace {

TEST_CASE("a descriptor moves to the lowest number that is allowed, if there is room") {
  const auto open_above = [](int lowest) {
    const int usual = Descriptor::lowest_number.exchange(lowest);
    Descriptor file(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    Descriptor::lowest_number = usual;
    return file;
  };
  const int first_free = open_above(3).get();
  const Descriptor high = open_above(200);
  CHECK(high.get() >= 200);
  CHECK(::fcntl(high.get(), F_GETFD) == FD_CLOEXEC);
  CHECK(open_above(std::numeric_limits<int>::max()).get() == first_free);
}

TEST_CASE("only regular files are opened") {
  const test::ScratchFolder folder;
  std::ofstream(folder.path() / "file") << "text";
  REQUIRE(::mkfifo((folder.path() / "fifo").c_str(), 0600) == 0);
  std::filesystem::create_symlink("fifo", folder.path() / "link");

  CHECK(open_regular(folder.path() / "file").get() >= 0);
  for (const char* name : {"fifo", "link", ".", "missing"})
    CHECK(open_regular(folder.path() / name).get() < 0);
}

TEST_CASE("a failed read leaves its reason") {
  CHECK_FALSE(read_file("/proc/self/no such file"));
  CHECK(errno == ENOENT);
}

TEST_CASE("memory is read up to the first page that cannot be") {
  const auto page = static_cast<std::size_t>(::getpagesize());
  auto* pages = static_cast<char*>(::mmap(nullptr, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(::mprotect(pages + page, page, PROT_NONE) == 0);
  std::vector<std::byte> into(100);
  CHECK(proc::read_memory(::getpid(), reinterpret_cast<std::uint64_t>(pages + page - 40), into) == 40);
  CHECK_FALSE(proc::read_value<int>(::getpid(), reinterpret_cast<std::uint64_t>(pages + page)));
  ::munmap(pages, 2 * page);
}

}  // namespace
}  // namespace threadvitals::base
