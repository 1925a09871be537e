#include "observer/http/engine/tls.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <stdexcept>

namespace threadvitals::http {
namespace {

using Certificate = std::unique_ptr<X509, Releaser<X509_free>>;

/// Also empties the thread's queue of OpenSSL errors, which the host may read too.
void require_tls(bool success, const std::string& failure) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  if (!success) throw std::runtime_error(reason == nullptr ? failure : failure + " (" + reason + ')');
}

auto reader_of(const Pem& pem) {
  return std::unique_ptr<BIO, Releaser<BIO_free>>(
      BIO_new_mem_buf(pem.text.data(), static_cast<int>(pem.text.size())));
}

/// Without this, OpenSSL would ask on the host's terminal.
int no_passphrase(char*, int, int, void*) { return -1; }

std::vector<Certificate> certificates_in(const Pem& pem) {
  const auto reader = reader_of(pem);
  std::vector<Certificate> all;
  while (Certificate next{PEM_read_bio_X509(reader.get(), nullptr, no_passphrase, nullptr)}) {
    all.push_back(std::move(next));
  }
  require_tls(!all.empty(), pem.origin + " holds no PEM certificate");
  return all;
}

void use_identity(SSL_CTX* context, const TlsConfig& config) {
  const std::vector<Certificate> chain = certificates_in(config.certificate);
  require_tls(SSL_CTX_use_certificate(context, chain.front().get()) == 1,
              "cannot use " + config.certificate.origin);
  for (auto issuer = chain.begin() + 1; issuer != chain.end(); ++issuer) {
    require_tls(SSL_CTX_add1_chain_cert(context, issuer->get()) == 1,
                "cannot use " + config.certificate.origin);
  }
  const std::unique_ptr<EVP_PKEY, Releaser<EVP_PKEY_free>> key(
      PEM_read_bio_PrivateKey(reader_of(config.key).get(), nullptr, no_passphrase, nullptr));
  require_tls(key != nullptr, config.key.origin + " holds no unencrypted PEM key");
  require_tls(SSL_CTX_use_PrivateKey(context, key.get()) == 1 && SSL_CTX_check_private_key(context) == 1,
              config.key.origin + " is not the key of " + config.certificate.origin);
}

/// As in Go, the list does not apply to TLS 1.3, though it may name its suites.
void choose_ciphers(SSL_CTX* context, const std::vector<std::string>& suites) {
  std::string list;
  for (const std::string& suite : suites) {
    const std::string name = OPENSSL_cipher_name(suite.c_str());
    require_tls(name != "(NONE)", "cipher_suites has the unknown suite " + suite);
    if (name != suite) list += name + ':';
  }
  if (list.empty()) return;
  require_tls(SSL_CTX_set_cipher_list(context, list.c_str()) == 1, "none of cipher_suites is available");
}

void choose_curves(SSL_CTX* context, const std::vector<std::string>& curves) {
  std::string list;
  for (const std::string& curve : curves) {
    if (!list.empty()) list += ':';
    list += curve.starts_with("CurveP") ? "P-" + curve.substr(6) : curve;
    require_tls(SSL_CTX_set1_groups_list(context, list.c_str()) == 1,
                "curve_preferences cannot have " + curve);
  }
}

bool has_alternative_name(X509* certificate, const std::string& wanted) {
  if (X509_check_ip_asc(certificate, wanted.c_str(), 0) == 1) return true;
  const std::unique_ptr<GENERAL_NAMES, Releaser<GENERAL_NAMES_free>> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int index = 0; index < sk_GENERAL_NAME_num(names.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), index);
    if (name->type != GEN_DNS && name->type != GEN_EMAIL && name->type != GEN_URI) continue;
    const auto* text = reinterpret_cast<const char*>(ASN1_STRING_get0_data(name->d.ia5));
    if (wanted == std::string_view(text, ASN1_STRING_length(name->d.ia5))) return true;
  }
  return false;
}

}  // namespace

TlsContext::TlsContext(const TlsConfig& config)
    : context_(SSL_CTX_new(TLS_server_method())), allowed_sans_(config.client_allowed_sans) {
  SSL_CTX* context = context_.get();
  require_tls(context != nullptr, "cannot set up TLS");
  SSL_CTX_set_min_proto_version(context, config.min_version);
  SSL_CTX_set_max_proto_version(context, config.max_version);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  // No session is resumed, so none takes memory, and every client's certificate is checked afresh.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  if (config.prefer_server_ciphers) SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
  use_identity(context, config);
  choose_ciphers(context, config.cipher_suites);
  choose_curves(context, config.curves);
  if (config.client_certificates != ClientCertificates::none) verify_clients(config);
}

void TlsContext::verify_clients(const TlsConfig& config) {
  X509_STORE* trusted = SSL_CTX_get_cert_store(context_.get());
  // As in Go, an intermediate authority in the file is trusted without its root.
  X509_STORE_set_flags(trusted, X509_V_FLAG_PARTIAL_CHAIN);
  for (const Certificate& authority : certificates_in(config.client_authority)) {
    require_tls(X509_STORE_add_cert(trusted, authority.get()) == 1 &&
                    SSL_CTX_add_client_CA(context_.get(), authority.get()) == 1,
                "cannot use " + config.client_authority.origin);
  }
  const bool required = config.client_certificates == ClientCertificates::required;
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER | (required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                     nullptr);
  SSL_CTX_set_cert_verify_callback(context_.get(), check_client, this);
}

int TlsContext::check_client(X509_STORE_CTX* chain, void* self) {
  if (X509_verify_cert(chain) != 1) return 0;
  const auto& allowed = static_cast<const TlsContext*>(self)->allowed_sans_;
  const auto is_clients = [chain](const std::string& name) {
    return has_alternative_name(X509_STORE_CTX_get0_cert(chain), name);
  };
  if (allowed.empty() || std::any_of(allowed.begin(), allowed.end(), is_clients)) return 1;
  X509_STORE_CTX_set_error(chain, X509_V_ERR_CERT_REJECTED);
  return 0;
}

TlsSession TlsContext::accept(int socket) const {
  TlsSession session(SSL_new(context_.get()));
  require_tls(session != nullptr && SSL_set_fd(session.get(), socket) == 1, "cannot start a TLS session");
  SSL_set_accept_state(session.get());
  return session;
}

}  // namespace threadvitals::http
