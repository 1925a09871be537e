#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <threadvitals/detail/untyped_group.hpp>

namespace threadvitals::detail {

template <class Message>
class TypedClient final : public GroupClient {
  static_assert(std::is_nothrow_move_constructible_v<Message> || std::is_copy_constructible_v<Message>,
                "A move that throws would lose accepted messages. Make the move constructor noexcept, or "
                "send the message in a std::unique_ptr.");

 public:
  using Handler = std::function<void(Batch<Message>)>;
  using OnFailure = std::function<Recovery(const Failure<Message>&)>;
  using Lists = std::map<std::string, std::vector<Message>>;

  TypedClient(Handler handler, OnFailure on_failure)
      : GroupClient({.size = sizeof(Message),
                     .alignment = alignof(Message),
                     .needs_destroying = !std::is_trivially_destructible_v<Message>,
                     .has_handler = handler != nullptr,
                     .has_on_failure = on_failure != nullptr}),
        handler_(std::move(handler)),
        on_failure_(std::move(on_failure)) {}

  void handle(const UntypedBatch& batch) override { handler_(typed(batch)); }

  Recovery on_failure(const UntypedBatch& batch, const std::exception_ptr& error,
                      std::size_t attempt) override {
    return on_failure_({typed(batch), error, attempt});
  }

  void move(void* from, void* to, std::size_t count) const override {
    auto* const source = static_cast<Message*>(from);
    auto* const target = static_cast<Message*>(to);
    if (count == 1) {
      ::new (to) Message(std::move_if_noexcept(*source));
    } else if constexpr (std::is_rvalue_reference_v<decltype(std::move_if_noexcept(*source))>) {
      std::uninitialized_move_n(source, count, target);
    } else {
      std::uninitialized_copy_n(source, count, target);
    }
  }

  void destroy(void* messages, std::size_t count) const noexcept override {
    std::destroy_n(static_cast<Message*>(messages), count);
  }

  void* make_list(void* lists, const std::string& key, std::size_t count) const override {
    std::vector<Message>& list = (*static_cast<Lists*>(lists))[key];
    list.reserve(count);
    return &list;
  }

  void move_to_list(void* list, void* messages, std::size_t count) const override {
    for (Message& message : std::span(static_cast<Message*>(messages), count)) {
      static_cast<std::vector<Message>*>(list)->push_back(std::move_if_noexcept(message));
    }
  }

 private:
  static Batch<Message> typed(const UntypedBatch& batch) {
    return {batch.key, batch.lane, {static_cast<const Message*>(batch.messages), batch.count}};
  }

  const Handler handler_;
  const OnFailure on_failure_;
};

}  // namespace threadvitals::detail
