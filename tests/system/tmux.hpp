#pragma once

#include <filesystem>
#include <string>

#include "agent/served.hpp"

namespace threadvitals::test {

/// A shell in a terminal of 80 by 24, on a tmux server of its own that ends with this object.
class Tmux {
 public:
  Tmux() {
    REQUIRE(eventually([&] { return std::filesystem::exists(socket_); }));
    const Words session{"new-session", "-d",        "-x80", "-y24",   "env",
                        "PS1=ready>",  "HISTFILE=", "bash", "--norc", "--noediting"};
    // The socket is there a moment before the server listens on it.
    REQUIRE(eventually([&] { return run(client_ + session).status == 0; }));
    command({"set-option", "-g", "status", "off"});
    screen_with("ready>");
  }

  std::string command(const Words& words) const {
    const Outcome outcome = run(client_ + words);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome.out;
  }

  void press(const Words& keys) const { command(Words{"send-keys"} + keys); }
  void type(const std::string& line) const { command({"send-keys", "-l", line + '\n'}); }
  std::string value(const std::string& format) const { return command({"display-message", "-p", format}); }

  /// The first screen for which `holds` is true. A screen may be caught half drawn.
  template <class Condition>
  std::string screen_when(Condition holds) const {
    std::string screen;
    const bool held = eventually([&] { return holds(screen = command({"capture-pane", "-p"})); });
    REQUIRE_MESSAGE(held, screen);
    return screen;
  }

  template <class... Parts>
  std::string screen_with(const Parts&... parts) const {
    return screen_when([&](const std::string& screen) { return (has(screen, parts) && ...); });
  }

 private:
  ScratchFolder folder_;
  const std::string socket_ = folder_.path() / "socket";
  const Words client_{"tmux", "-u", "-N", "-S", socket_};
  Child server_{{"env", "--unset=NO_COLOR", "tmux", "-u", "-D", "-f", "/dev/null", "-S", socket_},
                {"LC_ALL=C.UTF-8"}};
};

}  // namespace threadvitals::test
