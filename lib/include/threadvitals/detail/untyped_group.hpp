// The seam between the ExecutorGroup template and the library, which sees messages as arrays of bytes.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <threadvitals/detail/export.h>
#include <threadvitals/group_options.hpp>

namespace threadvitals::pool {
class Group;
}

namespace threadvitals::detail {

struct UntypedBatch {
  std::string_view key;
  std::size_t lane = 0;
  void* messages = nullptr;
  std::size_t count = 0;
};

/// All that depends on the type of message.
class THREADVITALS_EXPORT GroupClient {
 public:
  struct Traits {
    std::size_t size = 0;
    std::size_t alignment = 0;
    bool needs_destroying = false;
    bool has_handler = false;
    bool has_on_failure = false;
  };

  explicit GroupClient(Traits client_traits) : traits(client_traits) {}
  GroupClient(const GroupClient&) = delete;
  GroupClient& operator=(const GroupClient&) = delete;
  virtual ~GroupClient();

  virtual void handle(const UntypedBatch& batch) = 0;
  virtual Recovery on_failure(const UntypedBatch& batch, const std::exception_ptr& error,
                              std::size_t attempt) = 0;

  /// Into raw storage. If it throws, it has made nothing and spoilt nothing.
  virtual void move(void* from, void* to, std::size_t count) const = 0;
  virtual void destroy(void* messages, std::size_t count) const noexcept = 0;

  /// Adds a key to what `shutdown_now` returns, and gives its list, with room for that many messages.
  virtual void* make_list(void* lists, const std::string& key, std::size_t count) const = 0;
  virtual void move_to_list(void* list, void* messages, std::size_t count) const = 0;

  const Traits traits;
};

/// `ExecutorGroup` documents the members.
class THREADVITALS_EXPORT UntypedGroup {
 public:
  /// Nothing means no limit.
  using Timeout = std::optional<std::chrono::duration<double>>;

  UntypedGroup(GroupOptions options, std::unique_ptr<GroupClient> client);
  UntypedGroup(const UntypedGroup&) = delete;
  UntypedGroup& operator=(const UntypedGroup&) = delete;
  ~UntypedGroup();

  std::uint64_t execute(std::string_view key, void* message, std::size_t weight);
  /// 0 if it is refused.
  std::uint64_t try_execute(std::string_view key, void* message, std::size_t weight,
                            std::chrono::duration<double> timeout);
  void pin(std::string_view key, std::size_t lane);
  bool flush(std::optional<std::string_view> key, Timeout timeout);
  std::uint64_t completed_through() const;
  std::vector<std::string> halted_keys() const;
  bool resume(std::string_view key);
  void shutdown();
  void shutdown_now(void* lists, std::chrono::duration<double> patience);
  bool await_termination(std::chrono::duration<double> timeout);
  PoolStats stats() const;

 private:
  std::shared_ptr<pool::Group> group_;
};

}  // namespace threadvitals::detail
