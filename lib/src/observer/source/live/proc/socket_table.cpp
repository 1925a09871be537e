#include "observer/source/live/proc/socket_table.hpp"

#include <arpa/inet.h>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::proc {
namespace {

unsigned hex_in(std::string_view text) { return base::to_number<unsigned>(text, 16).value_or(0); }

/// Given a table's "0100007F:0CEA".
Endpoint endpoint_of(std::string_view text) {
  const std::string_view digits = base::take_until(text, ':');
  std::array<std::uint32_t, 4> words{};
  for (std::size_t i = 0; i < words.size() && 8 * i < digits.size(); ++i)
    words[i] = hex_in(digits.substr(8 * i, 8));
  return {words, digits.size() > 8, hex_in(text)};
}

void visit_internet_socket(std::string_view line, const SocketVisitor& visit) {
  std::array<std::string_view, 10> fields;
  for (std::string_view& field : fields) field = base::take_word(line);
  const auto inode = base::to_number<std::uint64_t>(fields[9]);
  if (!inode) return;
  const unsigned unsent = hex_in(base::take_until(fields[4], ':'));
  visit({.inode = *inode,
         .local = endpoint_of(fields[1]),
         .remote = endpoint_of(fields[2]),
         .state = hex_in(fields[3]) % 32,
         .unread = hex_in(fields[4]),
         .unsent = unsent});
}

void visit_unix_socket(std::string_view line, const SocketVisitor& visit) {
  constexpr unsigned accepts_connections = 0x10000;
  std::array<std::string_view, 7> fields;
  for (std::string_view& field : fields) field = base::take_word(line);
  const auto inode = base::to_number<std::uint64_t>(fields[6]);
  if (!inode) return;
  visit({.inode = *inode,
         .path = std::string(line.substr(line.empty() ? 0 : 1)),
         .state = hex_in(fields[3]) == accepts_connections ? state_listen : state_established});
}

}  // namespace

Endpoint::Endpoint(std::array<std::uint32_t, 4> given, bool is_long, unsigned given_port)
    : words(given), is_ipv6(is_long), port(static_cast<std::uint16_t>(given_port)) {
  // An IPv4 connection to a socket that listens for both looks like ::ffff:127.0.0.1 from that side.
  const bool is_mapped = is_ipv6 && words[0] == 0 && words[1] == 0 && words[2] == htonl(0xffff);
  if (is_mapped || !is_ipv6) words = {words[is_mapped ? 3 : 0]};
  is_ipv6 = is_ipv6 && !is_mapped;
}

std::string Endpoint::text() const {
  std::array<char, INET6_ADDRSTRLEN> address{};
  ::inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, words.data(), address.data(), address.size());
  return (is_ipv6 ? "[" + std::string(address.data()) + "]" : address.data()) + ":" + std::to_string(port);
}

void parse_socket_table(std::string_view table, std::string_view text, const SocketVisitor& visit) {
  const auto visit_line = table == "unix" ? visit_unix_socket : visit_internet_socket;
  while (!text.empty()) visit_line(base::take_until(text, '\n'), visit);
}

bool read_socket_table(int task, std::string_view table, const SocketVisitor& visit) {
  constexpr std::size_t most_bytes = 4 << 20, longest_line = 256;
  const std::string text = base::read_first_lines(base::path_of(task, "net/").append(table), most_bytes);
  parse_socket_table(table, text, visit);
  return text.size() + longest_line < most_bytes;
}

}  // namespace threadvitals::proc
