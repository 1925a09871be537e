// The full screen of a terminal. Only terminal.cpp includes ncurses.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "top/lines.hpp"

struct screen;

namespace threadvitals::agent {

struct Size {
  std::size_t columns = 80;
  std::size_t rows = 24;

  bool operator==(const Size&) const = default;
};

struct Screen {
  /// None is wider than the terminal.
  Lines rows;
  std::optional<std::size_t> highlighted;
};

/// `other` is also a change of size.
enum class Key { other, up, down, page_up, page_down, first, last, open, back, dump, all, pause, quit };

/// Has standard input and output while it lives. They are put back as they were when it is destroyed, when
/// Ctrl-Z stops the program, and when a signal ends it. There may be only one, on the main thread.
class Terminal {
 public:
  /// Null if the terminal cannot move its cursor, or the system has no description of it.
  static std::unique_ptr<Terminal> open(bool colour);

  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  Size size() const;
  void draw(const Screen& screen) const;

  /// Nothing if the time was up first. A terminal that has hung up gives `quit`.
  std::optional<Key> read_key(std::chrono::milliseconds patience) const;

 private:
  Terminal(::screen* curses, bool colour);

  ::screen* const curses_;
  const bool colour_;
};

}  // namespace threadvitals::agent
