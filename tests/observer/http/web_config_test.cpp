#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "raw_client.hpp"
#include "sample_routes.hpp"
#include "support/certificates.hpp"
#include "support/contains.hpp"
#include "support/http_client.hpp"

namespace threadvitals::test {
namespace {

const std::string users = "basic_auth_users:\n  alice: " + std::string(hash_of_secret) + '\n';
const std::string tls = "tls_server_config:\n  cert_file: server.crt\n  key_file: server.key\n";
const std::string mutual_tls =
    tls + "  client_ca_file: client.crt\n  client_auth_type: RequireAndVerifyClientCert\n";

struct Configured {
  Configured() {
    for (const char* name : {"server", "client", "stranger"}) make_certificate(folder.path(), name);
  }

  std::string path(const std::string& name) const { return folder.path() / name; }

  http::ServerOptions options(const std::string& text) const {
    std::ofstream(path("next.yml")) << text;
    std::filesystem::rename(path("next.yml"), path("web.yml"));
    return {.listen = any_port, .web_config_file = path("web.yml")};
  }

  std::string error(const std::string& text) const {
    try {
      const http::Server server(options(text), {});
    } catch (const std::runtime_error& refusal) {
      return refusal.what();
    }
    return "it is accepted";
  }

  /// As a remote client would ask, with the named certificate if any.
  int status(const http::Server& server, const std::string& certificate,
             const std::string& page = "/secret") const {
    std::vector<std::string> words{"--cacert", path("server.crt"), "-H", "Host: shop.example"};
    if (!certificate.empty())
      words.insert(words.end(), {"--cert", path(certificate + ".crt"), "--key", path(certificate + ".key")});
    return fetch(server.url() + page, words).status;
  }

  ScratchFolder folder;
};

}  // namespace

TEST_CASE_FIXTURE(Configured, "passwords guard every page, and open the diagnostics to any host") {
  const http::Server server(options(users), sample_routes());
  const Reply anonymous = fetch(server.url() + "/metrics");
  CHECK(anonymous.status == 401);
  CHECK_HAS(anonymous.headers, "WWW-Authenticate: Basic");
  for (int round = 0; round < 2; ++round) {  // The second finds the right password remembered.
    for (const char* wrong : {"alice:wrong", "alice:", "bob:secret", "alice:secret "}) {
      CHECK(fetch(server.url() + "/metrics", {"-u", wrong}).status == 401);
    }
    CHECK(fetch(server.url() + "/secret", {"-u", "alice:secret", "-H", "Host: shop.example"}).body ==
          "stacks\n");
  }
  for (const char* header :
       {"Basic", "Basic !!!", "Basic ====", "Bearer YWxpY2U6c2VjcmV0", "Basic YWxpY2U6c2VjcmV0AHg="}) {
    CHECK(fetch(server.url() + "/metrics", {"-H", std::string("Authorization: ") + header}).status == 401);
  }
}

TEST_CASE_FIXTURE(Configured, "a known scraper does not wait behind wrong passwords") {
  std::string costly(hash_of_secret);
  costly.replace(4, 2, "11");
  const http::Server server(options(users + "  bob: " + costly + '\n'), sample_routes());
  REQUIRE(fetch(server.url() + "/metrics", {"-u", "alice:secret"}).status == 200);
  std::vector<RawClient> guesses;
  for (int count = 0; count < 60; ++count) {
    guesses.emplace_back(server.port()).send(last_request("/metrics", "Authorization: Basic Ym9iOng=\r\n"));
  }
  CHECK_HAS(round_trip(server.port(), last_request("/metrics", "Authorization: Basic YWxpY2U6c2VjcmV0\r\n")),
            "numbers");
  const auto was_turned_away = [](const RawClient& guess) {
    return guess.readable() && has(guess.read_all(), "HTTP/1.1 503");
  };
  CHECK(std::any_of(guesses.begin(), guesses.end(), was_turned_away));
}

TEST_CASE_FIXTURE(Configured, "the file works as people save it") {
  const std::string hash(hash_of_secret);
  for (const std::string& text :
       {"\xEF\xBB\xBF# Généré\r\n---\r\nbasic_auth_users:  # two\r\n\r\n    alice: '" + hash + "'  \r\n",
        "# Saved on an old Mac\rbasic_auth_users:\r  alice: " + hash + '\r',
        "tls_server_config:\nhttp_server_config:\n  http2: false\n" + users + "---\n",
        R"({"basic_auth_users": {"alice": ")" + hash + "\"}}"}) {
    const http::Server server(options(text), sample_routes());
    CHECK(fetch(server.url() + "/metrics").status == 401);
    CHECK(fetch(server.url() + "/metrics", {"-u", "alice:secret"}).status == 200);
  }
}

TEST_CASE_FIXTURE(Configured, "a mistake in the file is an error that names it, never an open server") {
  CHECK_HAS(error("# users\nbasic_auth_user:\n  alice: x\n"),
            "web.yml: line 2: basic_auth_user is not a supported key");
  CHECK_HAS(error("basic_auth_users:\nalice: x\n"), "line 2: alice is not");
  CHECK_HAS(error("basic_auth_users:\n  alice: secret\n"), "line 2: alice needs a bcrypt hash");
  CHECK_HAS(error("basic_auth_users:\n  - alice\n"), "line 1: basic_auth_users needs lines");
  CHECK_HAS(error(users + "basic_auth_users:\n"), "line 3: basic_auth_users is given twice");
  CHECK_HAS(error("http_server_config:\n---\n" + users), "several documents");
  CHECK_HAS(error("rate_limit:\n  burst: 1\n"), "rate_limit is not a supported key");
  CHECK_HAS(error("basic_auth_users: {\n"), "line 2");
  CHECK_HAS(error("http_server_config: {headers: {X-Frame-Options: never}}"), "sameorigin");
  CHECK_HAS(error("just words\n"), "the file needs lines");
  CHECK_HAS(error("http_server_config:\n  headers:\n    Server: x\n"), "line 3: Server");
  CHECK_HAS(error("tls_server_config:\n  cert_file: server.crt\n"), "needs cert_file and key_file");
  CHECK_HAS(error("tls_server_config:\n  cert_file: gone.crt\n"), "gone.crt: No such file");
  CHECK_HAS(error("tls_server_config:\n  cert_file: server.crt\n  key_file: client.key\n"),
            "client.key is not the key of");
  CHECK_HAS(error("tls_server_config:\n  cert_file: server.key\n  key_file: server.key\n"),
            "holds no PEM certificate");
  CHECK_HAS(error(tls + "  client_ca_file: client.crt\n"), "client_auth_type");
  CHECK_HAS(error(tls + "  client_auth_type: RequireAndVerifyClientCert\n"), "client_ca_file");
  CHECK_HAS(error(tls + "  client_auth_type: RequireAnyClientCert\n"), "cannot be \"RequireAnyClientCert\"");
  CHECK_HAS(error(tls + "  cipher_suites: [TLS_MADE_UP]\n"), "TLS_MADE_UP");
  CHECK_HAS(error(tls + "  curve_preferences: [CurveP1]\n"), "CurveP1");
  CHECK_THROWS_AS(http::Server({.listen = any_port, .web_config_file = path("gone.yml")}, {}),
                  std::runtime_error);
}

TEST_CASE_FIXTURE(Configured, "TLS alone encrypts, but authenticates nobody") {
  const http::Server server(options(tls + "http_server_config:\n  headers:\n    X-Frame-Options: deny\n"),
                            sample_routes());
  const Reply large = fetch(server.url() + "/large", {"--cacert", path("server.crt")});
  CHECK(large.body.size() == large_body_bytes);
  CHECK_HAS(large.headers, "X-Frame-Options: deny");
  CHECK(status(server, "client") == 403);
  CHECK_HAS(round_trip(server.port(), last_request("/metrics")), "speaks HTTPS");
}

TEST_CASE_FIXTURE(Configured, "versions, suites and curves are as configured") {
  const auto connects = [&](const std::string& settings, std::vector<std::string> words) {
    const http::Server server(options(tls + settings), sample_routes());
    words.insert(words.end(), {"--cacert", path("server.crt")});
    return fetch(server.url() + "/metrics", words).status == 200;
  };
  CHECK_FALSE(connects("  min_version: TLS13\n", {"--tls-max", "1.2"}));
  CHECK_FALSE(connects("  max_version: TLS12\n", {"--tlsv1.3"}));
  const std::string suites =
      "  cipher_suites: [TLS_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384]\n";
  CHECK(connects(suites, {"--tls-max", "1.2", "--ciphers", "ECDHE-ECDSA-AES256-GCM-SHA384"}));
  CHECK_FALSE(connects(suites, {"--tls-max", "1.2", "--ciphers", "ECDHE-ECDSA-AES128-GCM-SHA256"}));
  CHECK(connects("  curve_preferences: [CurveP384, X25519]\n", {"--curves", "P-384"}));
  CHECK_FALSE(connects("  curve_preferences: [CurveP384]\n", {"--curves", "X25519"}));
}

TEST_CASE_FIXTURE(Configured, "a verified client certificate authenticates") {
  SUBCASE("required") {
    const http::Server server(options(mutual_tls), sample_routes());
    CHECK(status(server, "client") == 200);
    CHECK(status(server, "stranger", "/metrics") == 0);
    CHECK(status(server, "", "/metrics") == 0);
  }
  SUBCASE("optional") {
    const http::Server server(
        options(tls + "  client_ca_file: client.crt\n  client_auth_type: VerifyClientCertIfGiven\n"),
        sample_routes());
    CHECK(status(server, "client") == 200);
    CHECK(status(server, "stranger") == 0);
    CHECK(status(server, "") == 403);
    CHECK(status(server, "", "/metrics") == 200);
  }
  SUBCASE("by its names") {
    const http::Server server(options(mutual_tls + "  client_allowed_sans: [other.test, client.test]\n"),
                              sample_routes());
    CHECK(status(server, "client") == 200);
    options(mutual_tls + "  client_allowed_sans: [other.test]\n");
    CHECK(status(server, "client") == 0);
  }
}

TEST_CASE_FIXTURE(Configured,
                  "a renewed certificate is taken up, and a change that would open the server is not") {
  std::atomic<int> warnings = 0;
  http::ServerOptions watched = options(tls + users);
  watched.warn = [&](const std::string& message) { warnings += has(message, "stays in force") ? 1 : 0; };
  const http::Server server(watched, sample_routes());
  CHECK(status(server, "") == 401);
  make_certificate(folder.path(), "server");
  CHECK(status(server, "") == 401);

  for (const std::string& text : {std::string(), tls, users, std::string("{")}) {
    options(text);
    CHECK(status(server, "", "/metrics") == 401);
  }
  CHECK(warnings == 4);

  options(tls + "basic_auth_users:\n  bob: " + std::string(hash_of_secret));
  CHECK(fetch(server.url() + "/metrics", {"--cacert", path("server.crt"), "-u", "bob:secret"}).status == 200);
  CHECK(fetch(server.url() + "/metrics", {"--cacert", path("server.crt"), "-u", "alice:secret"}).status ==
        401);
}

}  // namespace threadvitals::test
