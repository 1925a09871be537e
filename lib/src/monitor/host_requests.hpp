#pragma once

#include <mutex>
#include <string_view>
#include <vector>

#include "monitor/table_thread.hpp"
#include "observer/http/message.hpp"

namespace threadvitals::monitor {

/// Answers the requests that the host's own server passes on. The routes run in our table of descriptors.
class HostRequests {
 public:
  /// Call these two on the table's thread. `close` waits for a route that is running.
  void open(std::vector<http::Route> routes) { routes_ = std::move(routes); }
  void close();

  /// Any other thread. Throws `TableThread::Finished` once the Monitor has stopped.
  http::Response answer(const TableThread& table, std::string_view target);

 private:
  /// As on our own server, slow routes take turns, so that only one holds its memory, and others need not
  /// wait. The caller holds the first, and the thread that runs the route the second.
  std::mutex turn_;
  std::mutex running_;
  /// The table's thread changes these two. Only it, or whoever holds `running_`, may use a route.
  std::vector<http::Route> routes_;
  bool is_closed_ = false;
};

}  // namespace threadvitals::monitor
