// How a pool treats one task.
//
//   auto price = pool.submit(tv::TaskOptions{.label = "price cart 17", .expires_after = 200ms}, price_cart);
//   try { reply(price.get()); } catch (const tv::Expired&) { reply_busy(); }
#pragma once

#include <threadvitals/detail/needs_cpp20.hpp>

#include <chrono>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <threadvitals/detail/export.h>

namespace threadvitals {

namespace detail {
/// A std::string that a std::string_view also converts to. It is a copy, so options may outlive their text.
struct OwnedText : std::string {
  using std::string::string;
  OwnedText() = default;
  OwnedText(std::string text) : std::string(std::move(text)) {}
  OwnedText(std::string_view text) : std::string(text) {}
};
}  // namespace detail

/// Higher tasks start first. A priority that others have overtaken 32 times in a row gets the next worker.
enum class Priority { high, normal, low };

struct TaskOptions {
  /// Shows in dumps and incidents, never in metrics.
  detail::OwnedText label = {};
  /// One of a few fixed names, under which its wait and run times are counted.
  detail::OwnedText kind = {};
  Priority priority = Priority::normal;
  /// It joins the queue only after this long, even a full one. `delayed_capacity` bounds such tasks.
  std::chrono::duration<double> delay = {};
  /// It is dropped unless it starts within this time, counted from the end of any delay. With 0 or less it
  /// has expired already.
  std::optional<std::chrono::duration<double>> expires_after = {};
  /// It is dropped if this is triggered before it starts. Afterwards, this triggers the function's own token.
  std::stop_token stop_token = {};
};

/// In the future of a task that was dropped unrun, by its deadline or its stop token.
class THREADVITALS_EXPORT Expired : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace threadvitals
