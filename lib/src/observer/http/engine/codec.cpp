#include "observer/http/engine/codec.hpp"

#include <httplib.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <system_error>
#include <thread>

#include "observer/base/fields.hpp"
#include "observer/http/engine/httplib_versions.hpp"
#include "plain_text.hpp"

namespace threadvitals::http {
namespace {

class MemoryStream final : public SocketlessStream {
 public:
  explicit MemoryStream(std::string_view input) : input_(input) {}

  ssize_t read(char* into, size_t size) override {
    const std::size_t count = input_.copy(into, size);
    input_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, size_t size) override {
    output.append(bytes, size);
    return static_cast<ssize_t>(size);
  }

  std::string output;

 private:
  std::string_view input_;
};

/// Keeps `exit` from destroying httplib's static tables under a thread of ours.
class CodecUse {
 public:
  CodecUse() {
    ++users_;
    if (exiting_) {
      --users_;
      throw std::runtime_error("the process is exiting");
    }
  }
  CodecUse(const CodecUse&) = delete;
  CodecUse& operator=(const CodecUse&) = delete;
  ~CodecUse() { --users_; }

  /// Call it once the tables exist: handlers run in the reverse order of their registration.
  static void guard_exit() {
    ::pthread_atfork(nullptr, nullptr, [] { users_ = 0; });
    std::atexit([] {
      exiting_ = true;
      while (users_ > 0) std::this_thread::yield();
    });
  }

 private:
  static inline std::atomic<int> users_ = 0;
  static inline std::atomic<bool> exiting_ = false;
};

/// Has no routes, because httplib matches those with std::regex, which overflows the stack on long input.
class Protocol final : public StreamServer {
 public:
  Protocol() {
    require_success(::pthread_key_create(&reply_key_, nullptr));
    set_pre_routing_handler([this](const httplib::Request&, httplib::Response& out) {
      if (auto* reply = static_cast<Response*>(::pthread_getspecific(reply_key_))) {
        out.status = reply->status;
        out.body = std::move(reply->body);
        out.set_header("Content-Type", reply->content_type);
        for (const auto& [name, value] : reply->headers) out.set_header(name, value);
      }
      return HandlerResponse::Handled;
    });
    set_post_routing_handler([](const httplib::Request&, httplib::Response& out) {
      // A reply whose body is sent apart brings its own length.
      if (const auto [first, end] = out.headers.equal_range("Content-Length"); std::distance(first, end) == 2)
        out.headers.erase(first->second == "0" ? first : std::next(first));
      out.headers.erase("Accept-Ranges");
      out.headers.erase("Keep-Alive");
    });
  }

  std::string exchange(std::string_view head, bool last, Response* reply,
                       const std::function<void(httplib::Request&)>& on_request) {
    const CodecUse use;
    MemoryStream stream(head);
    require_success(::pthread_setspecific(reply_key_, reply));
    serve_one_request(*this, stream, last, on_request);
    return std::move(stream.output);
  }

 private:
  static void require_success(int error) {
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot serve HTTP");
  }

  /// The response that each thread is writing. A module's `thread_local` is allocated on first use, and glibc
  /// aborts if that fails. Static TLS avoids that, but has no room for a header-only httplib's variables.
  pthread_key_t reply_key_{};
};

Protocol& protocol() {
  static Protocol* const instance = [] {
    // httplib's constructor has the whole process ignore SIGPIPE.
    struct sigaction hosts {};
    ::sigaction(SIGPIPE, nullptr, &hosts);
    auto* made = new Protocol;
    ::sigaction(SIGPIPE, &hosts, nullptr);
    made->exchange("GET / HTTP/1.1\r\n\r\n", true, nullptr, nullptr);
    CodecUse::guard_exit();
    return made;
  }();
  return *instance;
}

/// Only these reach httplib. Among the others, a long Range crashes it and Expect makes it answer twice.
constexpr std::array<std::string_view, 7> used_headers{"accept",           "accept-encoding", "authorization",
                                                       "connection",       "content-length",  "host",
                                                       "transfer-encoding"};

bool is_method_name(std::string_view word) {
  return std::all_of(word.begin(), word.end(), [](char c) { return (c >= 'A' && c <= 'Z') || c == '-'; });
}

/// Whether a list such as "gzip, br;q=0" has the word, and not with a weight of zero.
bool lists_token(const std::string& header, std::string_view word) {
  const std::string lower = lowercase(header);
  for (std::string_view rest = lower; !rest.empty();) {
    std::string_view weight = base::take_until(rest, ',');
    if (trimmed(base::take_until(weight, ';')) != word) continue;
    return weight.empty() || weight.find_first_of("123456789") != std::string_view::npos;
  }
  return false;
}

Request request_from(const httplib::Request& parsed) {
  // A body is never read, so nothing after one can be taken for the next request.
  const bool has_body =
      parsed.has_header("Transfer-Encoding") ||
      (parsed.has_header("Content-Length") && parsed.get_header_value("Content-Length") != "0");
  return {.method = parsed.method,
          .path = parsed.path,
          .parameters = {parsed.params.begin(), parsed.params.end()},
          .host = parsed.get_header_value("Host"),
          .accept = parsed.get_header_value("Accept"),
          .authorization = parsed.get_header_value("Authorization"),
          .accepts_gzip = lists_token(parsed.get_header_value("Accept-Encoding"), "gzip"),
          .keep_alive = parsed.version == "HTTP/1.1" && !has_body &&
                        !lists_token(parsed.get_header_value("Connection"), "close")};
}

}  // namespace

void prepare_codec() { protocol(); }

std::size_t head_size(std::string_view input) {
  const auto start = std::min(input.find_first_not_of("\r\n"), input.size());
  if (!is_method_name(input.substr(start, 1))) return input.size();
  const auto blank_line = std::min(input.find("\n\n", start), input.find("\n\r\n", start));
  if (blank_line != std::string_view::npos) return input.find('\n', blank_line + 1) + 1;
  return input.size() > max_head_bytes ? input.size() : 0;
}

std::variant<Request, Response> parse_request(std::string_view head) {
  const bool too_large = head.size() > max_head_bytes;
  head = trimmed(head);
  const std::string_view first_line = trimmed(base::take_until(head, '\n'));
  const std::string_view method = first_line.substr(0, first_line.find(' '));
  if (first_line.starts_with('\x16')) return plain_response(400, "This port speaks plain HTTP, not HTTPS.");
  if (!is_method_name(method)) return plain_response(400, "This is not an HTTP request.");
  if (first_line.size() + 2 > CPPHTTPLIB_REQUEST_URI_MAX_LENGTH) {
    return plain_response(414, "The request's first line is longer than 8 KiB.");
  }
  if (too_large) return plain_response(431, "The request's headers are longer than 32 KiB.");
  if (method != "GET" && method != "HEAD") {
    Response refusal = plain_response(405, "Only GET and HEAD are served.");
    refusal.headers = {{"Allow", "GET, HEAD"}};
    return refusal;
  }

  std::string kept = std::string(first_line) + "\r\n";
  while (!head.empty()) {
    const std::string_view line = base::take_until(head, '\n');
    if (std::count(used_headers.begin(), used_headers.end(), lowercase(line.substr(0, line.find(':')))) > 0) {
      kept.append(trimmed(line)).append("\r\n");
    }
  }
  std::optional<Request> request;
  protocol().exchange(kept + "\r\n", true, nullptr,
                      [&](const httplib::Request& parsed) { request = request_from(parsed); });
  if (!request) return plain_response(400, "The request is malformed. It should begin: GET /path HTTP/1.1");
  return std::move(*request);
}

std::string serialize(const Request& request, Response response) {
  // httplib would prefer brotli, which takes two hundred times as long as gzip.
  std::string head = request.method == "HEAD" ? "HEAD / HTTP/1.1\r\n" : "GET / HTTP/1.1\r\n";
  if (request.accepts_gzip) head += "Accept-Encoding: gzip\r\n";
  return protocol().exchange(head + "\r\n", !request.keep_alive, &response, nullptr);
}

}  // namespace threadvitals::http
