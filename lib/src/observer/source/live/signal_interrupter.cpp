#include "observer/source/live/signal_interrupter.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <system_error>
#include <utility>

#include "observer/source/live/signal_handler.hpp"

namespace threadvitals::live {
namespace {

/// Whether `signal` has our handler, which it gets if it has no other.
bool claim_signal(int signal) {
  struct sigaction action {};
  if (::sigaction(signal, nullptr, &action) != 0) return false;
  if (action.sa_sigaction == copy_stack_on_signal) return true;
  if (action.sa_handler != SIG_DFL) return false;
  action.sa_sigaction = copy_stack_on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  // More than sigfillset gives: glibc's own signals too, so that no thread is cancelled in the handler.
  std::memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
  return ::sigaction(signal, &action, nullptr) == 0;
}

/// A signal that is pending at `execve` would meet no handler in the new program, and kill it. The kernel
/// discards there only those that come from a timer, so this one is marked as such.
bool send_signal(pid_t process, pid_t thread, int signal) {
  siginfo_t info{};
  info.si_signo = signal;
  info.si_code = SI_TIMER;
  return ::syscall(SYS_rt_tgsigqueueinfo, process, thread, signal, &info) == 0;
}

/// The threads that held slots do not exist in a forked child. Their parcels may be half made.
void forget_slots_after_fork() {
  for (SignalSlot& slot : signal_slots) {
    if (slot.word.exchange(SignalSlot::free) != SignalSlot::free) slot.parcel = nullptr;
  }
}

[[maybe_unused]] const int slots_follow_fork = ::pthread_atfork(nullptr, nullptr, forget_slots_after_fork);

/// One request for a stack: W's side of the state machine in signal_handler.hpp.
class PostedRequest {
 public:
  PostedRequest() = default;
  PostedRequest(const PostedRequest&) = delete;
  PostedRequest& operator=(const PostedRequest&) = delete;
  ~PostedRequest() { withdraw(); }

  /// False if every slot is taken.
  bool post(pid_t thread, std::shared_ptr<const std::vector<source::Mapping>> mappings) {
    auto parcel = std::make_unique_for_overwrite<SignalParcel>();
    std::fill_n(parcel->bytes.begin(), source::usual_stack_bytes, std::byte{});
    parcel->mappings = std::move(mappings);
    for (SignalSlot& slot : signal_slots) {
      pid_t word = SignalSlot::free;
      if (!slot.word.compare_exchange_strong(word, SignalSlot::held)) continue;
      delete std::exchange(slot.parcel, parcel.release());
      slot_ = &slot;
      slot.word.store(thread);
      return true;
    }
    return false;
  }

  bool open() const { return slot_ != nullptr; }

  std::optional<source::StackCopy> take_answer() {
    if (slot_->word.load() != SignalSlot::done) return std::nullopt;
    const SignalParcel& parcel = *slot_->parcel;
    source::StackCopy copy{parcel.registers,
                           parcel.extent.start,
                           {parcel.bytes.begin(), parcel.bytes.begin() + parcel.extent.size}};
    withdraw();
    return copy;
  }

  void withdraw() {
    SignalSlot* slot = std::exchange(slot_, nullptr);
    if (slot == nullptr) return;
    pid_t word = slot->word.load();
    while (!slot->word.compare_exchange_weak(
        word, word == SignalSlot::copying ? SignalSlot::abandoned : SignalSlot::held)) {
    }
    if (word == SignalSlot::copying) return;
    delete std::exchange(slot->parcel, nullptr);
    slot->word.store(SignalSlot::free);
  }

 private:
  SignalSlot* slot_ = nullptr;
};

void collect_answers(const Interrupter::Order& order, std::span<PostedRequest> requests,
                     std::span<Interruption> outcomes) {
  // A thread on a CPU answers within microseconds, and having to wake this one would lengthen its pause.
  const auto stay_awake = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (true) {
    const std::uint32_t answers = signal_answers.load();
    const bool late = std::chrono::steady_clock::now() >= order.deadline;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (!requests[i].open()) continue;
      outcomes[i].copy = requests[i].take_answer();
      if (outcomes[i].copy) continue;
      const bool gone = ::tgkill(order.process, order.threads[i], 0) != 0;
      if (late && !gone) outcomes[i].problem = "it did not answer the dump signal in time";
      if (late || gone) requests[i].withdraw();
    }
    if (std::none_of(requests.begin(), requests.end(), std::mem_fn(&PostedRequest::open))) return;
    while (signal_answers.load() == answers && std::chrono::steady_clock::now() < stay_awake) {
    }
    // Short, because a thread that exits tells nobody.
    const timespec nap{.tv_sec = 0, .tv_nsec = 2'000'000};
    ::syscall(SYS_futex, &signal_answers, FUTEX_WAIT_PRIVATE, answers, &nap);
  }
}

}  // namespace

int SignalInterrupter::usable_signal() {
  if (wanted_) return *wanted_ != 0 && claim_signal(*wanted_) ? *wanted_ : 0;
  if (last_used_ != 0 && claim_signal(last_used_)) return last_used_;
  // Applications count up from SIGRTMIN; Valgrind and the JVM take the topmost ones.
  for (last_used_ = SIGRTMAX - 3; last_used_ >= SIGRTMIN; --last_used_) {
    if (claim_signal(last_used_)) return last_used_;
  }
  return last_used_ = 0;
}

std::string SignalInterrupter::why_no_signal() const {
  if (!wanted_) return "the application uses every real-time signal, so none is left for dumps";
  if (*wanted_ == 0) return "the dump signal is turned off";
  return "signal " + std::to_string(*wanted_) + " is in use or cannot be handled: set another dump_signal";
}

std::string SignalInterrupter::obstacle(const proc::Status& status) {
  const int signal = usable_signal();
  if (signal == 0) return why_no_signal();
  if (!status.blocks(signal)) return {};
  return "it blocks the dump signal; `threadvitals dump` can read it from outside";
}

std::vector<Interruption> SignalInterrupter::interrupt(const Order& order) {
  const int signal = usable_signal();
  if (signal == 0) return std::vector(order.threads.size(), Interruption{.problem = why_no_signal()});

  // Without paths, which the handler has no use for.
  const auto mappings = std::make_shared<std::vector<source::Mapping>>();
  mappings->reserve(order.mappings.size());
  for (const source::Mapping& mapping : order.mappings) mappings->push_back({mapping.start, mapping.end});

  // All are asked before any is awaited: a thread can answer only when its turn on a CPU comes.
  std::vector<Interruption> outcomes(order.threads.size());
  std::vector<PostedRequest> requests(order.threads.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const pid_t thread = order.threads[i];
    if (!requests[i].post(thread, mappings)) continue;
    if (!order.still_wanted(thread)) {
      requests[i].withdraw();
    } else if (!send_signal(order.process, thread, signal)) {
      if (errno != ESRCH) {
        outcomes[i].problem = "the dump signal could not be sent: " + std::generic_category().message(errno);
      }
      requests[i].withdraw();
    }
  }
  collect_answers(order, requests, outcomes);
  return outcomes;
}

}  // namespace threadvitals::live
