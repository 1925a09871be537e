// No symbol of a dependency binds across the edge of our libraries, in either direction.
#include <doctest/doctest.h>

#include <fstream>
#include <map>
#include <regex>
#include <sstream>

#include "agent/served.hpp"
#include "support/certificates.hpp"

namespace threadvitals::test {
namespace {

/// Each symbol of a file's dynamic table, with nm's letter for it.
std::map<std::string, char> dynamic_symbols(const std::string& file, const char* which) {
  std::istringstream lines(run({"nm", "--dynamic", "--portability", which, file}).out);
  std::map<std::string, char> symbols;
  for (std::string line; std::getline(lines, line);)
    symbols[line.substr(0, line.find(' '))] = line.at(line.find(' ') + 1);
  REQUIRE_MESSAGE(!symbols.empty(), file);
  return symbols;
}

/// The paths of what a file loads, other than our libraries and the runtimes.
Words dependencies_of(const std::string& file) {
  const std::regex runtime(R"(^\s*lib(c|m|dl|pthread|gcc_s|stdc\+\+|threadvitals\w*)\.so)");
  std::istringstream lines(run({"ldd", file}).out);
  Words paths;
  for (std::string line; std::getline(lines, line);) {
    if (has(line, " => ") && !std::regex_search(line, runtime))
      paths.push_back(line.substr(line.find(" => ") + 4, line.rfind(" (") - line.find(" => ") - 4));
  }
  return paths;
}

/// What the libraries export that the module loads, or that the agent links and libthreadvitals loads
/// instead.
std::map<std::string, char> symbols_of_dependencies() {
  // libunwind also has the runtime's functions, and the C++ libraries have instances of standard templates.
  const std::regex of_runtime("^(_Unwind_|__libunwind_|backtrace$|_init$|_fini$|_end$|_edata$|__bss)");
  std::map<std::string, char> all;
  for (const std::string& path : dependencies_of(MODULE) + dependencies_of(built("threadvitals"))) {
    for (const auto& [versioned, letter] : dynamic_symbols(path, "--defined-only")) {
      const std::string name = versioned.substr(0, versioned.find('@'));
      const bool own = name.starts_with("_Z")
                           ? has(name, "7httplib") || has(name, "4YAML") || has(name, "10prometheus")
                           : !std::regex_search(name, of_runtime);
      if (own && letter != 'A') all[name] = letter;
    }
  }
  for (const char* expected : {"SSL_new", "crypt_rn", "deflate", "lzma_index_end", "_ZN7httplib6ServerC2Ev",
                               "_ZN4YAML6ParserC1Ev", "_ZTVN10prometheus14TextSerializerE"})
    REQUIRE_MESSAGE(all.contains(expected), expected);
  return all;
}

/// A program with a Monitor, TLS and a password, and with `source` compiled in and exported.
struct SymbolHost {
  explicit SymbolHost(const std::string& source) {
    const std::filesystem::path& here = folder.path();
    std::ofstream(here / "more.c") << source;
    const Outcome linked =
        run({COMPILER, "-rdynamic", "-o", here / "host", SYMBOL_HOST, LIBRARY, CORE, "-x", "c",
             here / "more.c", "-Wl,-rpath," + std::filesystem::path(LIBRARY).parent_path().string()});
    REQUIRE_MESSAGE(linked.status == 0, linked.err);
    make_certificate(here, "server");
    std::ofstream(here / "web.yml") << "tls_server_config: {cert_file: server.crt, key_file: server.key}\n"
                                    << "basic_auth_users: {alice: '" << hash_of_secret << "'}\n";
    process.emplace(Words{here / "host"},
                    Words{"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_DUMP_DIRECTORY=" + here.string(),
                          "THREADVITALS_WEB_CONFIG_FILE=" + (here / "web.yml").string()});
    const std::string url = "https://127.0.0.1:" + process->read_line();
    REQUIRE(process->read_line().empty());
    const Words options{"--cacert", here / "server.crt", "--user", "alice:secret", "--compressed"};
    CHECK_HAS(fetch(url + "/metrics", options).body, "# TYPE threadvitals_threads gauge");
    CHECK_HAS(fetch(url + "/threaddump?format=folded", options).body, ";main;");
    CHECK(fetch(url + "/threaddump?format=pprof", options).body.starts_with("\x1f\x8b"));
  }

  ScratchFolder folder;
  std::optional<Child> process;
};

TEST_CASE("our libraries export only our own symbols, and link only the runtimes") {
  const std::regex foreign("6spdlog|3fmt|8nlohmann|4utf8|9protozero|7httplib|4YAML|10prometheus");
  for (const char* file : {CORE, LIBRARY, MODULE}) {
    for (const auto& symbol : dynamic_symbols(file, "--defined-only"))
      CHECK_MESSAGE((has(symbol.first, "threadvitals") && !std::regex_search(symbol.first, foreign)),
                    symbol.first);
  }
  const std::regex allowed(
      "@(GLIBC|GLIBCXX|CXXABI|GCC)_|threadvitals|^_ITM_|^__(sanitizer|tsan)_|^AnnotateIgnoreWrites|^__gmon_"
      "start__$");
  for (const char* file : {CORE, LIBRARY}) {
    CHECK(dependencies_of(file).empty());
    for (const auto& symbol : dynamic_symbols(file, "--undefined-only"))
      CHECK_MESSAGE(std::regex_search(symbol.first, allowed), symbol.first);
  }
}

TEST_CASE("a host sees no symbol of our dependencies") {
  SymbolHost host("");
  host.process->write_line("threadvitals_monitor_port");
  for (const auto& symbol : symbols_of_dependencies()) host.process->write_line(symbol.first);
  CHECK(host.process->finish().out == "threadvitals_monitor_port\n");
}

TEST_CASE(
    "a host that exports its own version of every symbol of our dependencies is served, and not called") {
  // As if it had linked them all statically. Its functions abort, and its data are zeros.
  std::string source = "#include <stdlib.h>\nvoid function(void) { abort(); }\nchar data[4096];\n";
  // cpp-httplib calls this one while it loads, before anything can be bound anew. It is safe in any version.
  const std::string called_while_loading = "OPENSSL_init_ssl";
  source += "int " + called_while_loading + "(void) { return 1; }\n";
  for (const auto& [name, letter] : symbols_of_dependencies()) {
    if (name == called_while_loading) continue;
    const char* alias = std::string_view("TWi").find(letter) == std::string_view::npos ? "data" : "function";
    source.append("__asm__(\".globl ")
        .append(name)
        .append("; .set ")
        .append(name)
        .append(", ")
        .append(alias)
        .append("\");\n");
  }
  SymbolHost host(source);
  CHECK(host.process->finish().status == 0);
}

}  // namespace
}  // namespace threadvitals::test
