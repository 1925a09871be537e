// The module's HTTP client.
#include <httplib.h>

#include <ctime>
#include <exception>
#include <string>

#include "observer/http/engine.hpp"

namespace threadvitals::http {
namespace {

constexpr std::time_t client_timeout_seconds = 10;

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

/// Redirections are not followed, since they would take the credentials elsewhere.
std::string post_json(const Destination& destination, const std::string& json) {
  // It verifies a server's certificate and name unless it is told not to.
  httplib::Client client(destination.origin);
  client.set_connection_timeout(client_timeout_seconds);
  client.set_read_timeout(client_timeout_seconds);
  client.set_write_timeout(client_timeout_seconds);
  if (!destination.user.empty() || !destination.password.empty())
    client.set_basic_auth(destination.user, destination.password);

  httplib::Request request;
  request.method = "POST";
  request.path = destination.path;
  request.body = json;
  request.set_header("Content-Type", "application/json");
  request.set_header("User-Agent", "threadvitals");
  // The answer's body is never read: it may be of any size, and may repeat the credentials.
  int status = 0;
  request.response_handler = [&status](const httplib::Response& response) {
    status = response.status;
    return false;
  };
  const httplib::Result result = client.send(request);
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
