// Puts the terminal back when a signal or a crash ends the program, where no ncurses call is safe.
#pragma once

#include <string_view>

namespace threadvitals::agent {

/// Notes the terminal's modes as they are now. Signals that are ignored or handled already stay so.
void rescue_terminal_on_fatal_signals();

/// What to write in order to leave the full screen.
void set_rescue_codes(std::string_view codes);

}  // namespace threadvitals::agent
