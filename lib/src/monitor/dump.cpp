#include <unistd.h>

#include <threadvitals/detail/observation.hpp>
#include <threadvitals/dump.hpp>

#include "ledger/uncancellable.hpp"
#include "monitor/dump_content.hpp"
#include "monitor/settings.hpp"
#include "monitor/table_thread.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/format.hpp"
#include "observer/snapshot/pools/pool_source.hpp"
#include "observer/snapshot/take_dump.hpp"
#include "observer/source/live/stack_capture.hpp"

namespace threadvitals {
namespace {

[[gnu::noinline]] void call_for_this_thread(const monitor::TableThread& thread,
                                            const std::function<void()>& take) {
  live::Caller caller{.id = ::gettid()};
  ::getcontext(&caller.context);
  thread.call([&] {
    live::take_dumps_for(&caller);
    take();
  });
}

}  // namespace

struct Dump::Content {
  std::shared_ptr<const model::Dump> whole;
  std::vector<Thread> threads;
  std::vector<Finding> findings;
};

Dump monitor::public_dump(std::shared_ptr<const model::Dump> dump) {
  auto content = std::make_shared<Dump::Content>();
  for (const model::Thread& thread : dump->snapshot.threads) {
    Dump::Thread shown{.id = thread.id,
                       .name = thread.name,
                       .state = model::spelled(thread.state, model::thread_state_names),
                       .pool = thread.pool,
                       .task = thread.task,
                       .stack_complete = thread.stack_complete,
                       .context = thread.context};
    for (const model::Frame& frame : thread.frames) {
      shown.frames.push_back(frame.function.empty() ? model::frame_text(dump->snapshot, frame)
                                                    : frame.function);
    }
    content->threads.push_back(std::move(shown));
  }
  for (const model::Finding& finding : dump->findings) {
    content->findings.push_back(
        {std::string(model::name_of(finding.kind)), finding.summary, finding.pool, finding.thread_ids});
  }
  content->whole = std::move(dump);
  return Dump(std::move(content));
}

Dump::Dump() : Dump(monitor::public_dump(std::make_shared<model::Dump>())) {}

Dump::Dump(std::shared_ptr<const Content> content) : content_(std::move(content)) {}

const std::vector<Dump::Thread>& Dump::threads() const { return content_->threads; }

const std::vector<Dump::Finding>& Dump::findings() const { return content_->findings; }

std::string Dump::to_string(DumpFormat format) const {
  constexpr std::array formats{render::Format::text, render::Format::jstack, render::Format::json,
                               render::Format::folded};
  return render::dump(*content_->whole, formats.at(static_cast<std::size_t>(format)), {.all = true});
}

Dump dump_threads(const DumpOptions& options) {
  const ledger::Uncancellable uncancellable;
  const MonitorOptions settings = monitor::settle({.dump_signal = options.dump_signal}).options;
  // It has a descriptor that must be in the host's table, where an agent looks for it.
  const std::span<const std::byte> ledger = detail::ledger_memory();
  auto dump = std::make_shared<model::Dump>();
  const auto take = [&] {
    snapshot::Snapshotter snapshotter({.pid = ::getpid(), .signal = settings.dump_signal});
    *dump = snapshot::take_dump(snapshotter,
                                {.lines = options.lines,
                                 .stall_after = settings.stall_after,
                                 .exhausted_after = settings.exhausted_after},
                                {settings.process,
                                 snapshot::PoolSource::of_memory(ledger)->read(),
                                 {},
                                 std::make_shared<live::Listeners>(::getpid())});
  };

  std::optional<monitor::TableThread> own;
  try {
    own.emplace(monitor::TableThread::Options{.name = "tv-dump", .table = monitor::TableThread::Table::own});
  } catch (const std::system_error&) {
    // A program that has run out of threads is one whose dump is wanted.
    take();
    return monitor::public_dump(std::move(dump));
  }
  call_for_this_thread(*own, take);
  own->finish();
  return monitor::public_dump(std::move(dump));
}

}  // namespace threadvitals
