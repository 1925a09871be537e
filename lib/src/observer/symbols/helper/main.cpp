// The helper program, which the library and the agent start for work that a file could make endless.
//
//   lines ADDRESS...   Reads the ELF file on descriptor 0, and dwz's shared file on descriptor 3. For each
//                      decimal address it prints a count, then that many times a function, a file and a line.
//   demangle NAME...   Prints each name.
//
// Every field that it prints ends in a zero byte. A failure is one clause on standard error. This is no
// stable interface, which is why the program's name has the whole version.

#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include "observer/base/fields.hpp"
#include "observer/symbols/demangle.hpp"
#include "observer/symbols/helper/confinement.hpp"
#include "observer/symbols/helper/dwarf_lines.hpp"

namespace threadvitals::symbols::helper {
namespace {

sigjmp_buf when_name_is_late;

void set_cpu_timer(suseconds_t microseconds) {
  const itimerval timer{.it_value = {0, microseconds}};
  ::setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

void enable_cpu_timer() {
  // The timer runs only during `demangled`, whose time is spent in code that allocates nothing.
  std::signal(SIGVTALRM, [](int) { ::siglongjmp(when_name_is_late, 1); });
  sigset_t timer;
  sigemptyset(&timer);
  sigaddset(&timer, SIGVTALRM);
  ::sigprocmask(SIG_UNBLOCK, &timer, nullptr);
}

/// A name that takes too long stays mangled, so that it does not cost the others theirs.
std::string demangled_in_time(const std::string& name) {
  if (is_cheap_to_demangle(name)) return demangled(name);
  if (sigsetjmp(when_name_is_late, 1) != 0) return name;
  set_cpu_timer(50'000);
  std::string plain = demangled(name);
  set_cpu_timer(0);
  return plain;
}

/// Unbuffered, so that a later crash loses nothing.
void print_fields(std::string_view fields) {
  while (!fields.empty()) {
    const ssize_t written = ::write(STDOUT_FILENO, fields.data(), fields.size());
    if (written < 0) throw std::system_error(errno, std::generic_category(), "the answer cannot be written");
    fields.remove_prefix(written);
  }
}

void print_lines(std::span<char*> addresses) {
  constexpr int shared_file = 3;
  const auto dwarf = DwarfLines::open(STDIN_FILENO, shared_file);
  for (const char* address : addresses) {
    const auto chain = dwarf->locate(base::to_number<std::uint64_t>(address).value_or(0));
    std::string fields = std::to_string(chain.size()) + '\0';
    for (const Location& location : chain) {
      for (const std::string& field :
           {demangled_in_time(location.function), cut_name(location.file), std::to_string(location.line)}) {
        fields.append(field).push_back('\0');
      }
    }
    print_fields(fields);
  }
}

int run_command(std::span<char*> words) {
  const std::string_view command = words.size() > 1 ? words[1] : "";
  if (command != "lines" && command != "demangle") {
    std::fputs("This program is a part of threadvitals, which starts it when it is needed.\n", stderr);
    return 2;
  }
  try {
    confine_this_process();
    enable_cpu_timer();
    if (command == "lines") {
      print_lines(words.subspan(2));
    } else {
      for (const char* name : words.subspan(2)) print_fields(demangled_in_time(name) + '\0');
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 1;
}

}  // namespace
}  // namespace threadvitals::symbols::helper

int main(int argc, char** argv) {
  return threadvitals::symbols::helper::run_command({argv, static_cast<std::size_t>(argc)});
}
