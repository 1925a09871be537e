#pragma once

#include <optional>

#include "observer/source/live/interrupter.hpp"

namespace threadvitals::live {

/// Interrupts threads of this process with a signal.
///
/// The handler is installed at first need, never over the application's own, and never removed,
/// because a signal may still be on its way. Several of these may work at once.
class SignalInterrupter final : public Interrupter {
 public:
  /// Nothing picks an unused real-time signal; 0 sends none.
  explicit SignalInterrupter(std::optional<int> signal) : wanted_(signal) {}

  std::string obstacle(const proc::Status& status) override;
  std::vector<Interruption> interrupt(const Order& order) override;

 private:
  /// A signal that has our handler now, or 0. The application may have taken the last one meanwhile.
  int usable_signal();
  std::string why_no_signal() const;

  std::optional<int> wanted_;
  int last_used_ = 0;
};

}  // namespace threadvitals::live
