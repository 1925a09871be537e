// `UntypedGroup`: checks its arguments, turns refusals into exceptions, and is inert in a forked child.
#include <threadvitals/detail/untyped_group.hpp>

#include <stdexcept>
#include <utility>

#include <threadvitals/thread_pool.hpp>

#include "core/group/group.hpp"
#include "core/options/validation.hpp"
#include "core/reporting/label.hpp"
#include "core/threading/deadline.hpp"

namespace threadvitals::detail {
namespace {

void require_within(const char* field, std::size_t value, std::size_t most) {
  if (value >= 1 && (value <= most || (value == unbounded && most == PTRDIFF_MAX))) return;
  throw std::invalid_argument(
      std::string("threadvitals: ") + field + " is " + std::to_string(static_cast<std::int64_t>(value)) +
      ", and must be " +
      (most == PTRDIFF_MAX ? "at least 1, or threadvitals::unbounded" : "from 1 to " + std::to_string(most)));
}

std::shared_ptr<pool::Group> started_group(GroupOptions options, std::unique_ptr<GroupClient> client) {
  constexpr std::size_t most_lanes = 4096;
  require_within("lanes", options.lanes, most_lanes);
  require_within("queue_capacity", options.queue_capacity, PTRDIFF_MAX);
  require_within("max_batch", options.max_batch, PTRDIFF_MAX);
  require_within("total_capacity", options.total_capacity, PTRDIFF_MAX);
  // These fields are a pool's too.
  pool::validated({.name = options.name,
                   .core_threads = 1,
                   .max_threads = 1,
                   .stuck_after = options.stuck_after,
                   .stack_size = options.stack_size,
                   .exhausted_after = options.exhausted_after});
  if (options.assignment != Assignment::balanced && options.assignment != Assignment::sticky) {
    throw std::invalid_argument("threadvitals: assignment is none of its enumerators");
  }
  if (options.check_interval < std::chrono::milliseconds(1)) {
    throw std::invalid_argument(
        "threadvitals: check_interval must be at least a millisecond, and under 292 years");
  }
  if (!client->traits.has_handler) throw std::invalid_argument("threadvitals: handler is empty");

  auto group = std::make_shared<pool::Group>(std::move(options), std::move(client));
  pool::add_to_drain(group);
  group->start();
  return group;
}

[[noreturn]] void throw_refusal(const pool::Group& group, std::string_view key, ledger::RejectReason reason) {
  const std::string where =
      " Group: " + group.account().name() + ", Key: " + std::string(pool::FittedLabel(key).text());
  throw Rejected(
      static_cast<Rejected::Reason>(reason),
      pool::one_line(reason == ledger::RejectReason::shutdown
                         ? "Executor group is shut down!" + where
                         : "Executor group is full, and its own handler cannot wait for room!" + where));
}

}  // namespace

GroupClient::~GroupClient() = default;

UntypedGroup::UntypedGroup(GroupOptions options, std::unique_ptr<GroupClient> client)
    : group_(started_group(std::move(options), std::move(client))) {}

UntypedGroup::~UntypedGroup() {
  if (group_->account().inherited()) {
    // The parent's threads were using it at the fork, so it is in no state to be destroyed: forget it.
    ::new (&group_) std::shared_ptr<pool::Group>;
    return;
  }
  group_->drain_and_join();
}

std::uint64_t UntypedGroup::execute(std::string_view key, void* message, std::size_t weight) {
  if (group_->account().inherited()) throw_refusal(*group_, key, ledger::RejectReason::shutdown);
  const pool::Admission::Offer offer{pool::HashedKey(key), message, weight};
  if (const std::uint64_t number = group_->admission().accept_at_once(offer)) return number;

  // A share, since the group may be destroyed while this waits.
  const std::shared_ptr<pool::Group> group = group_;
  const auto result = group->admission().accept_by(
      offer, group->is_current() ? pool::GroupLock::Deadline(pool::deadline_after({})) : std::nullopt);
  if (result.number == 0) throw_refusal(*group, key, result.reason);
  return result.number;
}

std::uint64_t UntypedGroup::try_execute(std::string_view key, void* message, std::size_t weight,
                                        std::chrono::duration<double> timeout) {
  if (group_->account().inherited()) return 0;
  const pool::Admission::Offer offer{pool::HashedKey(key), message, weight};
  if (const std::uint64_t number = group_->admission().accept_at_once(offer)) return number;
  return std::shared_ptr(group_)->admission().accept_by(offer, pool::deadline_after(timeout)).number;
}

void UntypedGroup::pin(std::string_view key, std::size_t lane) {
  if (const std::size_t lanes = group_->options().lanes; lane >= lanes) {
    throw std::invalid_argument("threadvitals: lane is " + std::to_string(static_cast<std::int64_t>(lane)) +
                                ", and must be from 0 to " + std::to_string(lanes - 1));
  }
  if (!group_->account().inherited()) group_->pin(key, lane);
}

bool UntypedGroup::flush(std::optional<std::string_view> key, Timeout timeout) {
  if (group_->account().inherited()) return false;
  if (group_->is_current()) {
    throw std::logic_error(
        "threadvitals: a handler cannot flush its own group, since it would wait for itself");
  }
  return group_->flush(key,
                       timeout ? pool::GroupLock::Deadline(pool::deadline_after(*timeout)) : std::nullopt);
}

std::uint64_t UntypedGroup::completed_through() const {
  return group_->account().inherited() ? 0 : group_->completed_through();
}

std::vector<std::string> UntypedGroup::halted_keys() const {
  return group_->account().inherited() ? std::vector<std::string>() : group_->halted_keys();
}

bool UntypedGroup::resume(std::string_view key) {
  return !group_->account().inherited() && group_->resume(key);
}

void UntypedGroup::shutdown() {
  if (!group_->account().inherited()) group_->shutdown();
}

void UntypedGroup::shutdown_now(void* lists, std::chrono::duration<double> patience) {
  if (!group_->account().inherited()) group_->shutdown_now(lists, pool::deadline_after(patience));
}

bool UntypedGroup::await_termination(std::chrono::duration<double> timeout) {
  return group_->account().inherited() || group_->await_termination(pool::deadline_after(timeout));
}

PoolStats UntypedGroup::stats() const {
  if (!group_->account().inherited()) return group_->stats();
  const std::size_t lanes = group_->options().lanes;
  return {.state = PoolState::terminated, .core_threads = lanes, .max_threads = lanes};
}

}  // namespace threadvitals::detail
