// The program around the manual's examples: every name that they use without declaring it.
#pragma once

#include <prometheus/exposer.h>
#include <sys/epoll.h>

#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <atomic>
#include <coroutine>
#include <csignal>
#include <cstring>
#include <iostream>
#include <optional>
#include <string>
#include <thread>

#include <threadvitals/monitor.h>
#include <threadvitals/adapters/asio.hpp>
#include <threadvitals/adapters/httplib.hpp>
#include <threadvitals/adapters/tbb.hpp>
#include <threadvitals/threadvitals.hpp>

#ifdef WITH_GRPC
#include <grpcpp/server_builder.h>

#include <threadvitals/adapters/grpc.hpp>
#endif

#include "core/pool/coroutines.hpp"
#include "manual/recipes.hpp"

namespace tv = threadvitals;
using namespace std::chrono_literals;

inline void audit() {}
inline void check_out() {}
inline void load_cart() {}
inline void price_cart() {}
inline void refresh() {}
inline void sweep() {}
inline int fn() { return 42; }
inline void page(const std::string& /*summary*/, const std::string& /*dump*/) {}
inline void page(const threadvitals_incident* /*incident*/, void* /*user_data*/) {}

using Job = Detached;
inline std::suspend_never read_request() { return {}; }
inline asio::awaitable<void> session() { co_return; }

struct SpanScope {
  explicit SpanScope(int /*span*/) {}
};
inline int current_span() { return 1; }

struct Row {
  std::string table;
};
inline bool is_transient(const std::exception_ptr& /*error*/) { return false; }
inline void apply_rows(tv::Batch<Row> /*batch*/) {}

/// Stands for the database, the stream of changes and the list of dead letters.
struct Rows {
  std::optional<Row> next() { return left-- > 0 ? std::optional(Row{"orders"}) : std::nullopt; }
  void acknowledge(std::uint64_t /*number*/) {}
  void apply(std::string_view /*table*/, std::span<const Row> /*rows*/) {}
  void add(const Row& /*row*/) {}
  int left = 3;
};
inline Rows source;
inline Rows dead_letters;
inline std::array<Rows, 4> connections;

/// Has 20 requests in flight as SIGTERM comes, which still have to pass a pool, a delay, a group and a
/// coroutine.
struct Service {
  Service() {
    for (int request = 0; request < 20; ++request) {
      front.execute([this] {
        stopped.pass();
        back.execute({.delay = 20ms}, [this] { orders.execute("key", 1); });
      });
    }
    ::raise(SIGTERM);
  }
  ~Service() { require_equal("requests served", served, 20); }
  void stop_accepting() { stopped.open(); }
  Detached finish() {
    co_await front.schedule();
    ++served;
  }

  std::atomic<std::size_t> served{0};
  tv::test::Gate stopped;
  tv::ThreadPool front;
  tv::ThreadPool back;
  tv::ExecutorGroup<int> orders{{.lanes = 1}, [this](tv::Batch<int> batch) {
                                  for (std::size_t i = 0; i < batch.messages.size(); ++i) finish();
                                }};
};

struct CJob {
  threadvitals_ticket ticket;
};

/// Each example is a member function of a class derived from this.
struct Surroundings : Recipes {
  ~Surroundings() {
    io.join();
    // An example may have put hooks into the options.
    tv::ThreadPool(options).submit(fn).get();
  }

  using Recipes::try_example;
  static void try_example(void (*program)()) { program(); }
  void try_example(Job (*coroutine)(tv::ThreadPool&, std::string)) { coroutine(pool, id); }

  /// It must serve the routes, and the page with its files, under /admin/threads/.
  void try_example(void (*mount)(httplib::Server&, const tv::Monitor&)) {
    const tv::Monitor monitor({.listen = ""});
    mount(server, monitor);
    httplib::Client client("127.0.0.1", server.bind_to_any_port("127.0.0.1"));
    client.set_read_timeout(100);
    const std::jthread listener([this] { server.listen_after_bind(); });
    std::size_t answered = 0;
    for (const auto& [path, part] : {std::pair("", "page/main.js"),
                                     {"page/main.js", "import"},
                                     {"page/status", "pools"},
                                     {"threaddump?format=jstack", "<EndOfDump>"}}) {
      const httplib::Result reply = client.Get((std::string("/admin/threads/") + path).c_str());
      if (reply && reply->status == 200 && reply->body.find(part) != std::string::npos) ++answered;
    }
    server.stop();
    require_equal("answers", answered, 4);
  }

  void dispatch(epoll_event* /*events*/, int /*count*/) { running = false; }
  static int run(CJob* /*job*/) { return 0; }

  /// A descriptor that is always ready.
  static int ready_poller() {
    const int made = ::epoll_create1(0);
    epoll_event event{.events = EPOLLOUT, .data = {}};
    if (::epoll_ctl(made, EPOLL_CTL_ADD, STDERR_FILENO, &event) != 0) throw std::runtime_error("no epoll");
    return made;
  }

  std::string id = "7";
  struct {
    std::string id = "7";
    std::string method = "GET";
    std::string path = "/cart";
  } request;
  struct {
    static void post(const std::function<void()>& task) { std::thread(task).join(); }
  } my_pool;
  tv::PoolOptions options;
  tv::ThreadPool pool;
  asio::thread_pool io{1};
  httplib::Server server;
  /// Never destroyed, which would take two seconds.
  prometheus::Exposer& exposer = *new prometheus::Exposer("127.0.0.1:0", 1);
#ifdef WITH_GRPC
  grpc::ServerBuilder builder;
#endif
  bool running = true;
  int poller = ready_poller();
  epoll_event events[1]{};
  int size = 1;
  CJob job{};
  void* pager = nullptr;
};
