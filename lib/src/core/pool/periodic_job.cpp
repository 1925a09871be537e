#include "core/pool/periodic_job.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include <threadvitals/periodic.hpp>

#include "core/pool/task_wrappers.hpp"
#include "core/reporting/log.hpp"
#include "core/threading/deadline.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {
namespace {

void report_ended_job(const std::string& pool, const std::string& label) noexcept try {
  log_warning(pool, "periodic",
              "periodic job \"" + label + "\" of pool " + pool + " has ended: no memory for its next run");
} catch (const std::bad_alloc&) {
}

}  // namespace

class PeriodicJob::Run : public detail::TakesRunner {
 public:
  explicit Run(std::shared_ptr<PeriodicJob> job) : job_(std::move(job)) {}
  Run(Run&& other) noexcept = default;
  ~Run() {
    if (job_ && job_->scheduled_.exchange(false)) job_->schedule_next();
  }

  void operator()(detail::Runner& runner) const {
    Task task(job_->options_.label, Call{{}, job_});
    // A decorated task runs once, so each run is decorated anew. Here, no decorator is ever destroyed on the
    // timer thread.
    if (const auto executor = job_->executor_.lock(); executor && executor->options().decorate_task)
      decorate(task, executor->options().decorate_task);
    task.run(runner);
  }

 private:
  struct Call : detail::TakesRunner {
    void operator()(detail::Runner& runner) const { job->run(runner); }
    std::shared_ptr<PeriodicJob> job;
  };

  std::shared_ptr<PeriodicJob> job_;
};

PeriodicJob::PeriodicJob(Executor& executor, std::chrono::nanoseconds period, const TaskOptions& options,
                         Task function)
    : executor_(executor.weak_from_this()),
      period_(period),
      on_users_stop_(options.stop_token, Stop{stop_}),
      options_(options),
      due_(deadline_after(options.delay > options.delay.zero() ? options.delay : period)),
      function_(std::move(function)) {
  options_.stop_token = stop_.get_token();
  link_stop_token(function_, options_.stop_token);
}

std::optional<Refusal> PeriodicJob::schedule(Executor& executor) {
  Task task(options_.label, Run(shared_from_this()));
  task.set_terms(0, options_.kind, context_);
  auto terms = std::make_unique<ScheduledTask>(executor, options_, due_);
  terms->periodic = true;
  // A run that is not accepted must not schedule another as it is destroyed.
  scheduled_ = true;
  try {
    const std::optional<Refusal> refusal = executor.offer_delayed(task, terms);
    if (refusal) scheduled_ = false;
    return refusal;
  } catch (const std::bad_alloc&) {
    scheduled_ = false;
    throw;
  }
}

void PeriodicJob::schedule_next() noexcept {
  if (inherited() || stop_.stop_requested()) return;
  const std::shared_ptr<Executor> executor = executor_.lock();
  if (!executor) return;
  // The times that have passed meanwhile are skipped.
  const auto late = std::max(std::chrono::steady_clock::now() - due_, std::chrono::nanoseconds(0));
  due_ += (late / period_ + 1) * period_;
  try {
    schedule(*executor);
  } catch (const std::bad_alloc&) {
    report_ended_job(executor->account().name(), options_.label);
  }
}

void PeriodicJob::run(detail::Runner& runner) {
  if (inherited()) return;
  {
    const std::lock_guard lock(mutex_);
    if (stop_.stop_requested()) return;
    running_on_ = std::this_thread::get_id();
  }
  const auto end = [](PeriodicJob* job) { job->end_run(); };
  const std::unique_ptr<PeriodicJob, decltype(end)> ends(this, end);
  function_.run(runner);
}

void PeriodicJob::end_run() noexcept {
  if (inherited()) return;
  if (stop_.stop_requested()) function_.reset();
  const std::lock_guard lock(mutex_);
  running_on_ = {};
  run_ended_.notify_all();
}

void PeriodicJob::cancel() noexcept {
  const ledger::Uncancellable uncancellable;
  stop_.request_stop();
  Task destroyed_after_unlock;
  std::unique_lock lock(mutex_);
  if (running_on_ == std::this_thread::get_id()) return;
  run_ended_.wait(lock, [this] { return running_on_ == std::thread::id(); });
  destroyed_after_unlock = std::move(function_);
}

}  // namespace threadvitals::pool

void threadvitals::Periodic::cancel() noexcept {
  if (job_ && job_->inherited()) {
    // The parent's threads may have been using it at the fork: forget it.
    ::new (&job_) std::shared_ptr<pool::PeriodicJob>;
  } else if (const auto job = std::move(job_)) {
    job->cancel();
  }
}
