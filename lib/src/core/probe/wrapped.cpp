#include <threadvitals/detail/wrapped.hpp>

#include <cstring>
#include <memory>

#include "core/probe/probe_thread.hpp"
#include "core/reporting/label.hpp"

namespace threadvitals::detail {

struct Ticket::SharedPlace {
  std::atomic<std::size_t> copies{2};
  std::atomic<bool> taken{false};
};

void CopiedLabel::set(std::string_view text) {
  const pool::FittedLabel fitted(text);
  const std::size_t size = fitted.text().size();
  if (size > sizeof bytes_.here) {
    bytes_.elsewhere = new char[size];
    fitted.text().copy(bytes_.elsewhere, size);
  } else {
    // For so few bytes this is faster than a call of memcpy.
    static_assert(sizeof bytes_.here % sizeof(ledger::Word) == 0);
    char* to = bytes_.here;
    ledger::for_each_word(fitted.text(), [&](std::uint64_t bits) {
      std::memcpy(to, &bits, sizeof bits);
      to += sizeof bits;
    });
  }
  size_ = static_cast<std::uint32_t>(size);
}

Ticket::Ticket(const Ticket& other) : probe_(other.probe_), queued_at_(other.queued_at_) {
  std::uintptr_t place = other.place_.load(std::memory_order_acquire);
  if (place == waiting) {
    auto shared = std::make_unique<SharedPlace>();
    if (other.place_.compare_exchange_strong(place, reinterpret_cast<std::uintptr_t>(shared.get()))) {
      place_.store(reinterpret_cast<std::uintptr_t>(shared.release()), std::memory_order_relaxed);
      return;
    }
  }
  if (place != used) ++reinterpret_cast<SharedPlace*>(place)->copies;
  place_.store(place, std::memory_order_relaxed);
}

Ticket& Ticket::operator=(Ticket other) noexcept {
  std::swap(probe_, other.probe_);
  std::swap(queued_at_, other.queued_at_);
  other.place_ = place_.exchange(other.place_);
  return *this;
}

bool Ticket::use_shared(std::uintptr_t place) noexcept {
  return !reinterpret_cast<SharedPlace*>(place)->taken.exchange(true);
}

void Ticket::release() noexcept {
  const std::uintptr_t place = place_.load(std::memory_order_relaxed);
  bool dropped = place == waiting;
  if (place > waiting && --reinterpret_cast<SharedPlace*>(place)->copies == 0) {
    dropped = !std::unique_ptr<SharedPlace>(reinterpret_cast<SharedPlace*>(place))->taken;
  }
  if (dropped) pool::ProbeThread::count_dropped(probe_, queued_at_);
}

[[gnu::always_inline]] inline void Call::begin(const Ticket& ticket, Callers callers,
                                               const ContextRef& context, std::string_view label,
                                               std::string_view kind) noexcept {
  pool::enter_context(context, outer_context_);
  // If the call cannot be counted, the ticket stays unused, and so counts as dropped in the end.
  pool::ProbeThread* thread = pool::ProbeThread::of(ticket.probe_);
  if (thread == nullptr) return;
  const std::uint64_t* queued_at = ticket.use(callers) ? &ticket.queued_at_ : nullptr;
  thread->begin_call(task_, label, queued_at);
  if (!kind.empty() && task_.thread != nullptr) thread->set_kind(task_, kind, queued_at);
  guarded_ = task_.thread != nullptr && thread->has_worker_guard();
}

[[gnu::flatten]] Call::Call(const Ticket& ticket, Callers callers, const ContextRef& context,
                            std::string_view label) noexcept {
  begin(ticket, callers, context, label);
}

[[gnu::flatten]] Call::Call(const Ticket& ticket, Callers callers, const ContextRef& context,
                            NoLabel /*label*/) noexcept {
  begin(ticket, callers, context, {});
}

Call::Call(const Ticket& ticket, Callers callers, const ContextRef& context,
           const LabelAndKind& texts) noexcept {
  begin(ticket, callers, context, texts.label, texts.kind);
}

[[gnu::flatten]] Call::~Call() {
  if (task_.thread != nullptr) task_.thread->end_call(task_);
  pool::leave_context(outer_context_);
}

void Call::note(const std::exception& error) const noexcept { task_.thread->note(error); }

}  // namespace threadvitals::detail
