#include "core/group/handler_call.hpp"

#include <exception>
#include <new>
#include <span>

#include "core/reporting/death_report.hpp"
#include "core/reporting/label.hpp"
#include "core/reporting/thread_context.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {
namespace {

/// Shows what a handler says of its batch, for as long as the batch lasts.
class BatchDisplay final : private TaskDisplay {
 public:
  BatchDisplay(const ledger::Account& account, ledger::WorkerSlot slot) : account_(account), slot_(slot) {
    attach_display();
  }
  BatchDisplay(const BatchDisplay&) = delete;
  BatchDisplay& operator=(const BatchDisplay&) = delete;
  ~BatchDisplay() override {
    clear_context();
    detach_display();
  }

 private:
  void show_label(std::string_view label) noexcept override {
    if (!account_.inherited()) slot_.set_label(label);
  }
  void show_context(std::string_view context) noexcept override {
    if (!account_.inherited()) slot_.set_context(context);
  }
  std::string shown_label() override {
    return account_.inherited() ? std::string() : slot_.record().label.get();
  }

  const ledger::Account& account_;
  const ledger::WorkerSlot slot_;
};

/// Returns what the function threw. The unwinding of a thread is no such exception, and goes on.
template <class Function>
std::exception_ptr exception_from(Function function) {
  try {
    function();
    return nullptr;
  } catch (...) {
    if (!std::current_exception()) throw;
    return std::current_exception();
  }
}

std::string failure_text(const std::exception_ptr& error) noexcept try {
  const ExceptionText text = ExceptionText::of(error);
  std::string line = text.type + (text.message.empty() ? "" : ": " + text.message);
  if (line.size() <= ledger::max_failure_bytes) return line;
  return line.substr(0, ledger::max_failure_bytes - 3) + "...";
} catch (const std::bad_alloc&) {
  return "an exception";
}

BatchOutcome decide_recovery(const GroupState& state, Lane& lane, const detail::UntypedBatch& batch,
                             const std::exception_ptr& error) {
  using Action = Recovery::Action;
  Recovery recovery = Recovery::halt();
  bool asked_for = false;
  if (state.client->traits.has_on_failure) {
    lane.deciding = true;
    const std::size_t attempt = lane.box->retry.throws + 1;
    if (const auto second_error =
            exception_from([&] { recovery = state.client->on_failure(batch, error, attempt); })) {
      report_hook_failure(state.account.name(), "on_failure", second_error);
    } else {
      asked_for = recovery.action == Action::halt;
    }
  }
  if (recovery.action == Action::retry || recovery.action == Action::skip ||
      (recovery.action == Action::split && batch.count > 1)) {
    return {recovery};
  }
  BatchOutcome outcome{.recovery = Recovery::halt(), .failure = failure_text(error)};
  if (!asked_for) {
    report_halted_key(state.account.name(), FittedLabel(batch.key).text(), outcome.failure);
  }
  return outcome;
}

}  // namespace

BatchOutcome call_handler(const GroupState& state, Lane& lane, std::uint64_t started_at) {
  const detail::UntypedBatch batch{lane.box->key, lane.number, lane.run.messages, lane.run.count};
  lane.slot.begin(FittedLabel(batch.key).text(), started_at, true);
  BatchDisplay display(state.account, lane.slot);
  std::uint64_t weight = 0;
  for (const MessageInfo& info : std::span(lane.run.infos, batch.count)) {
    weight += info.weight;
    if (info.number > lane.offered_through) lane.slot.observe_wait(info.queued_at, started_at);
  }

  BatchOutcome outcome;
  if (const std::exception_ptr error = exception_from([&] { state.client->handle(batch); })) {
    if (!state.account.inherited()) outcome = decide_recovery(state, lane, batch, error);
  }
  if (state.account.inherited()) return outcome;
  outcome.weight = weight;
  if (state.client->traits.needs_destroying &&
      (!outcome.recovery || outcome.recovery->action == Recovery::Action::skip)) {
    const ledger::Uncancellable uncancellable;
    state.client->destroy(batch.messages, batch.count);
  }
  const std::uint64_t ended_at = state.account.clock().now();
  lane.slot.observe_run(started_at, ended_at);
  lane.slot.end(ended_at);
  return outcome;
}

}  // namespace threadvitals::pool
