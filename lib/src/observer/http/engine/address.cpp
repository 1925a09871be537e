#include "observer/http/engine/address.hpp"

#include <arpa/inet.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>

#include "observer/base/fields.hpp"
#include "plain_text.hpp"

namespace threadvitals::http {
namespace {

constexpr std::size_t mapped_ipv4_offset = 12;

in6_addr mapped(const in_addr& ipv4) {
  in6_addr ip{};
  ip.s6_addr[10] = ip.s6_addr[11] = 0xff;
  std::memcpy(&ip.s6_addr[mapped_ipv4_offset], &ipv4, sizeof ipv4);
  return ip;
}

std::optional<in6_addr> parse_ip(const std::string& text) {
  if (in_addr ipv4{}; ::inet_pton(AF_INET, text.c_str(), &ipv4) == 1) return mapped(ipv4);
  if (in6_addr ip{}; ::inet_pton(AF_INET6, text.c_str(), &ip) == 1) return ip;
  return std::nullopt;
}

bool is_loopback_ip(const in6_addr& ip) {
  return IN6_IS_ADDR_LOOPBACK(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[mapped_ipv4_offset] == 127);
}

bool is_any_ip(const in6_addr& ip) {
  return IN6_IS_ADDR_UNSPECIFIED(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr32[3] == 0);
}

}  // namespace

ListenAddress parse_listen_address(std::string_view text) {
  const auto malformed = [text](const char* why) {
    return std::invalid_argument(
        "cannot listen on \"" + std::string(text) + "\": " + why +
        ". Write it as 127.0.0.1:10074, [::1]:10074, or :10074 for every interface.");
  };
  std::string_view rest = trimmed(text);
  if (rest.starts_with("http://")) rest.remove_prefix(std::strlen("http://"));
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (rest.find('/') != std::string_view::npos) throw malformed("it is a URL, not an address");

  const auto colon = rest.rfind(':');
  const bool port_alone = colon == std::string_view::npos;
  const auto port = base::to_number<std::uint16_t>(port_alone ? rest : rest.substr(colon + 1));
  if (!port) throw malformed("it does not end in a port from 0 to 65535");

  std::string host = port_alone ? "localhost" : lowercase(rest.substr(0, colon));
  if (host.starts_with('[') && host.ends_with(']') && host.size() > 2) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":[]") != std::string::npos) {
    throw malformed("an IPv6 address goes in brackets");
  }
  if (host == "localhost") host = "127.0.0.1";
  if (host == "*") host.clear();
  return {host, *port};
}

int Endpoint::port() const {
  return ntohs(storage.ss_family == AF_INET ? reinterpret_cast<const sockaddr_in&>(storage).sin_port
                                            : reinterpret_cast<const sockaddr_in6&>(storage).sin6_port);
}

in6_addr Endpoint::ip() const {
  return storage.ss_family == AF_INET ? mapped(reinterpret_cast<const sockaddr_in&>(storage).sin_addr)
                                      : reinterpret_cast<const sockaddr_in6&>(storage).sin6_addr;
}

bool Endpoint::is_loopback() const { return is_loopback_ip(ip()); }

std::string Endpoint::url_host() const {
  const in6_addr own = ip();
  if (is_any_ip(own)) return "127.0.0.1";
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (IN6_IS_ADDR_V4MAPPED(&own)) {
    return ::inet_ntop(AF_INET, &own.s6_addr[mapped_ipv4_offset], text.data(), text.size());
  }
  return '[' + std::string(::inet_ntop(AF_INET6, &own, text.data(), text.size())) + ']';
}

bool is_local_host(std::string_view header) {
  if (header.empty()) return true;  // No browser leaves it out.
  const bool bracketed = header.starts_with('[');
  if (bracketed) header.remove_prefix(1);
  const std::string name = lowercase(base::take_until(header, bracketed ? ']' : ':'));
  if (name == "localhost" || name == "localhost.") return true;
  const auto ip = parse_ip(name);
  return ip && (is_loopback_ip(*ip) || is_any_ip(*ip));
}

}  // namespace threadvitals::http
