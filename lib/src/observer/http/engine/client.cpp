// The module's HTTP client.
#include <fcntl.h>
#include <httplib.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include "observer/base/descriptor.hpp"
#include "observer/base/own_thread.hpp"
#include "observer/http/engine.hpp"

namespace threadvitals::http {
namespace {

constexpr std::time_t client_timeout_seconds = 10;

/// Keeps `exit` from destroying httplib's static tables under a post. Those are used once an answer comes, so
/// `exit` breaks off the connections that are open, and no other is made.
class PostInFlight {
 public:
  explicit PostInFlight(void (*before_exit)()) {
    all().before_exit = before_exit;
    [[maybe_unused]] static const int registered = std::atexit(break_off_all);
    if (const std::lock_guard lock(all().mutex); all().exiting)
      throw std::runtime_error("the process is exiting");
  }
  PostInFlight(const PostInFlight&) = delete;
  PostInFlight& operator=(const PostInFlight&) = delete;
  ~PostInFlight() {
    std::unique_lock lock(all().mutex);
    all().connected.remove(this);
    is_over_ = true;
    changed_.notify_one();
    lock.unlock();
    if (breaker_.joinable()) breaker_.join();
  }

  /// Call it before the socket is connected. Once the process is exiting, this never returns.
  void use(int socket) {
    std::unique_lock lock(all().mutex);
    if (!socket_) all().connected.push_back(this);
    // httplib may close its descriptor, and the host reuse the number, at any time.
    socket_.reset(::fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!all().exiting) return start_breaker();
    all().connected.remove(this);
    lock.unlock();
    for (;;) ::pause();
  }

  /// The first answer makes the tables, and handlers run in the reverse order of their registration.
  static void note_answer() { [[maybe_unused]] static const int registered = std::atexit(break_off_all); }

 private:
  struct All {
    std::mutex mutex;
    std::list<PostInFlight*> connected;
    bool exiting = false;
    std::atomic<void (*)()> before_exit = nullptr;
    const pid_t process = ::getpid();
  };

  static All& all() {
    static All* const instance = new All;
    return *instance;
  }

  /// The thread that calls `exit` may have another table of descriptors, where the socket's number is one of
  /// the host's. So a thread in this table breaks the connection off.
  void start_breaker() try {
    if (breaker_.joinable()) return;
    breaker_ = base::start_own_thread("tv-notify", [this] {
      for (std::unique_lock lock(all().mutex); !is_over_; changed_.wait(lock)) {
        if (all().exiting) ::shutdown(socket_.get(), SHUT_RDWR);
      }
    });
  } catch (const std::exception&) {
    // `exit` then waits for the post to time out.
  }

  static void break_off_all() {
    if (all().process != ::getpid()) return;  // A forked child has none of the threads.
    if (const auto before_exit = all().before_exit.load()) before_exit();
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      const std::lock_guard lock(all().mutex);
      all().exiting = true;
      if (all().connected.empty()) return;
      for (PostInFlight* post : all().connected) post->changed_.notify_one();
    }
  }

  /// The mutex guards these two.
  base::Descriptor socket_;
  bool is_over_ = false;
  std::condition_variable changed_;
  std::thread breaker_;
};

std::string explanation_of(httplib::Error error) {
  switch (error) {
    case httplib::Error::Connection:
      return "no connection could be made";
    case httplib::Error::ConnectionTimeout:
    case httplib::Error::Read:
    case httplib::Error::Write:
      return "it did not answer";
    case httplib::Error::SSLServerVerification:
      return "its certificate is not trusted, or is for another host. SSL_CERT_FILE can name a private "
             "authority";
    case httplib::Error::SSLConnection:
      return "the TLS handshake failed";
    default:
      return httplib::to_string(error);
  }
}

std::unique_ptr<httplib::ClientImpl> client_for(const Destination& destination) {
  if (!destination.is_https) return std::make_unique<httplib::ClientImpl>(destination.host, destination.port);
#ifdef CPPHTTPLIB_OPENSSL_SUPPORT
  // OpenSSL would otherwise free its tables at exit, under this thread.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  // It verifies a server's certificate and name unless it is told not to.
  return std::make_unique<httplib::SSLClient>(destination.host, destination.port);
#else
  throw std::runtime_error("cpp-httplib was built without OpenSSL");
#endif
}

/// Redirections are not followed, since they would take the credentials elsewhere.
std::string post_json(const Destination& destination, const std::string& json) {
  const base::StandardNumbersHeld held;
  PostInFlight post(destination.before_exit);
  const auto client = client_for(destination);
  client->set_socket_options([&post](int socket) { post.use(socket); });
  client->set_connection_timeout(client_timeout_seconds);
  client->set_read_timeout(client_timeout_seconds);
  client->set_write_timeout(client_timeout_seconds);
  if (!destination.user.empty() || !destination.password.empty())
    client->set_basic_auth(destination.user, destination.password);

  httplib::Request request;
  request.method = "POST";
  request.path = destination.path;
  request.body = json;
  request.set_header("Content-Type", "application/json");
  request.set_header("User-Agent", "threadvitals");
  // The answer's body is never read: it may be of any size, and may repeat the credentials.
  int status = 0;
  request.response_handler = [&status](const httplib::Response& response) {
    PostInFlight::note_answer();
    status = response.status;
    return false;
  };
  const httplib::Result result = client->send(request);
  if (result) status = result->status;
  if (status == 0) return explanation_of(result.error());
  return status / 100 == 2 ? "" : "it answered with status " + std::to_string(status);
}

}  // namespace
}  // namespace threadvitals::http

extern "C" [[gnu::visibility("default")]] void threadvitals_http_post(
    const threadvitals::http::Destination& destination, const std::string& json, std::string& failure) try {
  failure = threadvitals::http::post_json(destination, json);
} catch (const std::exception& error) {
  failure = error.what();
}
