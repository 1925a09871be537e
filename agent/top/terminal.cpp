#include "top/terminal.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "top/terminal_rescue.hpp"

// Or `move`, `erase` and `clear` would be macros.
#define NCURSES_NOMACROS
#include <curses.h>

namespace threadvitals::agent {
namespace {

/// Empty if the terminal lacks it.
std::string capability(const char* name) {
  const char* text = ::tigetstr(name);
  std::string codes = text != nullptr ? text : "";
  // Delays, as in "$<2>", are for ncurses to act on and not for the terminal.
  for (std::size_t at = 0; (at = codes.find("$<", at)) != std::string::npos;)
    codes.erase(at, codes.find('>', at) - at + 1);
  return codes;
}

constexpr short red_pair = 1, yellow_pair = 2, cyan_pair = 3;

void set_ink(Ink ink, bool colour) {
  const auto set = [colour](attr_t attributes, short pair) {
    ::wattr_set(stdscr, attributes, colour ? pair : short{0}, nullptr);
  };
  switch (ink) {
    case Ink::plain:
      return set(A_NORMAL, 0);
    case Ink::bold:
      return set(A_BOLD, 0);
    case Ink::faint:
      return set(A_DIM, 0);
    case Ink::alarm:
      return set(A_BOLD, red_pair);
    case Ink::caution:
      return set(A_NORMAL, yellow_pair);
    case Ink::name:
      return set(A_NORMAL, cyan_pair);
  }
}

Key key_for(int code) {
  constexpr int escape = 27, delete_character = 127;
  constexpr std::array<std::pair<int, Key>, 26> keys{{{KEY_UP, Key::up},
                                                      {'k', Key::up},
                                                      {KEY_DOWN, Key::down},
                                                      {'j', Key::down},
                                                      {KEY_PPAGE, Key::page_up},
                                                      {'b', Key::page_up},
                                                      {KEY_NPAGE, Key::page_down},
                                                      {' ', Key::page_down},
                                                      {KEY_HOME, Key::first},
                                                      {'g', Key::first},
                                                      {KEY_END, Key::last},
                                                      {'G', Key::last},
                                                      {'\n', Key::open},
                                                      {KEY_ENTER, Key::open},
                                                      {KEY_RIGHT, Key::open},
                                                      {'l', Key::open},
                                                      {escape, Key::back},
                                                      {KEY_LEFT, Key::back},
                                                      {KEY_BACKSPACE, Key::back},
                                                      {delete_character, Key::back},
                                                      {'h', Key::back},
                                                      {'d', Key::dump},
                                                      {'a', Key::all},
                                                      {'p', Key::pause},
                                                      {'q', Key::quit},
                                                      {'Q', Key::quit}}};
  for (const auto& [known, key] : keys) {
    if (known == code) return key;
  }
  return Key::other;
}

}  // namespace

std::unique_ptr<Terminal> Terminal::open(bool colour) {
  // First, since ncurses takes SIGINT and SIGTERM for itself unless they are handled.
  rescue_terminal_on_fatal_signals();
  // An exported COLUMNS or LINES would outlast every resize.
  ::unsetenv("COLUMNS");
  ::unsetenv("LINES");
  SCREEN* curses = ::newterm(nullptr, stdout, stdin);
  // ssh passes on the names of new terminals, which servers often lack. Those all understand xterm's codes.
  if (curses == nullptr) curses = ::newterm("xterm", stdout, stdin);
  if (curses == nullptr) return nullptr;
  std::unique_ptr<Terminal> terminal(new Terminal(curses, colour));
  return capability("cup").empty() ? nullptr : std::move(terminal);
}

Terminal::Terminal(SCREEN* curses, bool colour)
    : curses_(curses),
      colour_(colour && ::has_colors() && ::start_color() == OK && ::use_default_colors() == OK) {
  set_rescue_codes(capability("sgr0") + capability("cnorm") + capability("rmkx") + capability("rmcup"));
  ::cbreak();
  ::noecho();
  ::keypad(stdscr, true);
  ::curs_set(0);
  // The default is a whole second between Esc and its effect.
  ::set_escdelay(100);
  if (!colour_) return;
  ::init_pair(red_pair, COLOR_RED, -1);
  ::init_pair(yellow_pair, COLOR_YELLOW, -1);
  ::init_pair(cyan_pair, COLOR_CYAN, -1);
}

Terminal::~Terminal() {
  ::endwin();
  set_rescue_codes({});
  ::delscreen(curses_);
}

Size Terminal::size() const {
  return {static_cast<std::size_t>(::getmaxx(stdscr)), static_cast<std::size_t>(::getmaxy(stdscr))};
}

void Terminal::draw(const Screen& screen) const {
  ::werase(stdscr);
  for (std::size_t row = 0; row < screen.rows.size() && ::wmove(stdscr, static_cast<int>(row), 0) == OK;
       ++row) {
    for (const auto& [text, ink] : screen.rows[row]) {
      set_ink(ink, colour_);
      ::waddwstr(stdscr, wide_text(text).c_str());
    }
  }
  if (screen.highlighted && ::wmove(stdscr, static_cast<int>(*screen.highlighted), 0) == OK)
    ::wchgat(stdscr, -1, A_REVERSE, 0, nullptr);
  ::wrefresh(stdscr);
}

std::optional<Key> Terminal::read_key(std::chrono::milliseconds patience) const {
  constexpr int control_l = 12;
  ::wtimeout(stdscr, static_cast<int>(patience.count()));
  const int code = ::wgetch(stdscr);
  if (code == control_l) ::clearok(curscr, true);
  if (code != ERR) return key_for(code);
  // Under nohup no signal says so.
  pollfd input{STDIN_FILENO, 0, 0};
  return ::poll(&input, 1, 0) > 0 ? std::optional(Key::quit) : std::nullopt;
}

}  // namespace threadvitals::agent
