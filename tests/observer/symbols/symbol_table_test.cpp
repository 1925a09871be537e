// Looking symbols up by address and by name, against nm and the loader.

#include <dlfcn.h>
#include <doctest/doctest.h>

#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "observer/source/live/proc/memory.hpp"
#include "observer/staged.hpp"
#include "observer/symbols/demangle.hpp"
#include "observer/symbols/module_names.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

symbols::ModuleFiles files_of(const std::string& path) {
  return {.path = path, .build_id = symbols::ElfFile::open(path).value().build_id()};
}

struct ListedFunction {
  std::uint64_t size = 0;
  std::set<std::string> names;
};

/// By address.
std::map<std::uint64_t, ListedFunction> functions_by_nm(const std::string& path) {
  std::map<std::uint64_t, ListedFunction> functions;
  std::istringstream lines(run({"nm", "--defined-only", "--print-size", path}).out);
  for (std::string line; std::getline(lines, line);) {
    std::string address, size, kind, name;
    std::istringstream words(line);
    if (!(words >> address >> size >> kind >> name) || !holds("TtWi", kind)) continue;
    if (name == "_.stapsdt.base") continue;  // nm lists this marker, which has no type, as a weak function.
    ListedFunction& function = functions[std::stoull(address, nullptr, 16)];
    function.size = std::max<std::uint64_t>(function.size, std::stoull(size, nullptr, 16));
    function.names.insert(symbols::demangled(name));
  }
  return functions;
}

TEST_CASE("each function has a name that nm gives it, whether it is asked for alone or with others") {
  const symbols::ModuleFiles files = files_of(built("shapes_static"));
  const auto functions = functions_by_nm(files.path);
  REQUIRE(functions.size() > 500);
  std::vector<std::uint64_t> batch;
  for (const auto& [address, function] : functions) {
    if (address / 16 % 3 == 0) batch.push_back(address);
  }
  symbols::ModuleNames names(files, nullptr);
  names.read_names(batch);
  for (const auto& [address, function] : functions) {
    for (const std::uint64_t inside : {address + function.size - 1, address}) {
      REQUIRE(function.names.contains(names.locate(inside, false).back().function));
    }
    const auto next = functions.upper_bound(address);
    if (next != functions.end() && next->first > address + function.size) {
      REQUIRE_FALSE(function.names.contains(names.locate(address + function.size, false).back().function));
    }
  }
}

TEST_CASE("a symbol is found by its name, and remembered") {
  const ScratchFolder folder;
  const auto program = folder.path() / "shop";
  std::filesystem::copy_file(built("shapes_static"), program);
  const symbols::ModuleFiles files = files_of(program);
  symbols::ModuleNames names(files, nullptr);
  const std::uint64_t address = names.address_of("main").value();
  CHECK(functions_by_nm(program).at(address).names.contains("main"));
  CHECK(names.variable_at(names.address_of("_IO_2_1_stdout_").value() + 8) == "_IO_2_1_stdout_+8");
  for (const char* absent : {"ain", "mai", "no_such_symbol", ""}) CHECK_FALSE(names.address_of(absent));

  std::filesystem::remove(program);
  names.refresh();
  CHECK(names.address_of("main") == address);
}

TEST_CASE("a library's exported symbol is found where the loader has it, even without the file") {
  void* library = ::dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
  void* variable = ::dlsym(library, "_IO_2_1_stdout_");
  Dl_info about{};
  REQUIRE(::dladdr(variable, &about) != 0);
  const proc::TaskMemory memory(::getpid());
  auto image = symbols::LoadedImage::at(memory, reinterpret_cast<std::uintptr_t>(about.dli_fbase)).value();
  symbols::ModuleFiles files = files_of(about.dli_fname);
  SUBCASE("from the file") {}
  SUBCASE("from memory") { files = {.path = "/no such library"}; }
  symbols::ModuleNames names(files, &image);
  CHECK(image.bias() + names.address_of("_IO_2_1_stdout_").value() ==
        reinterpret_cast<std::uintptr_t>(variable));
  ::dlclose(library);
}

}  // namespace
}  // namespace threadvitals::test
