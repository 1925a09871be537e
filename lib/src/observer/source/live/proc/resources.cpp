#include "observer/source/live/proc/resources.hpp"

#include <arpa/inet.h>
#include <sys/xattr.h>

#include <array>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::proc {
namespace {

/// "0100007F:0CEA", whose address is words in the host's byte order, as "127.0.0.1:3306".
std::string endpoint_of(std::string_view text) {
  const std::string_view digits = base::take_until(text, ':');
  std::array<std::uint32_t, 4> words{};
  for (std::size_t i = 0; i < words.size() && 8 * i < digits.size(); ++i) {
    words[i] = base::to_number<std::uint32_t>(digits.substr(8 * i, 8), 16).value_or(0);
  }
  const bool long_form = digits.size() > 8;
  std::array<char, INET6_ADDRSTRLEN> address{};
  ::inet_ntop(long_form ? AF_INET6 : AF_INET, words.data(), address.data(), address.size());
  const std::string host = long_form ? "[" + std::string(address.data()) + "]" : address.data();
  return host + ":" + std::to_string(base::to_number<unsigned>(text, 16).value_or(0));
}

void add_internet_socket(std::string_view protocol, std::string_view line, SocketTable& sockets) {
  std::array<std::string_view, 10> fields;
  for (std::string_view& field : fields) field = base::take_word(line);
  const auto inode = base::to_number<std::uint64_t>(fields[9]);
  if (!inode || *inode == 0) return;
  std::string text = std::string(protocol) + " " + endpoint_of(fields[1]);
  if (fields[3] == "0A") {
    text += " (listening)";
  } else if (!fields[2].ends_with(":0000")) {
    text += " -> " + endpoint_of(fields[2]);
  }
  sockets.emplace(*inode, std::move(text));
}

void add_unix_socket(std::string_view line, SocketTable& sockets) {
  std::array<std::string_view, 7> fields;
  for (std::string_view& field : fields) field = base::take_word(line);
  const auto inode = base::to_number<std::uint64_t>(fields[6]);
  if (!inode) return;
  sockets.emplace(*inode,
                  line.empty() ? "unix socket:[" + std::string(fields[6]) + "]" : "unix" + std::string(line));
}

/// The table that lists a socket; empty for the rarer kinds.
std::string_view table_of_socket(const std::string& link) {
  std::array<char, 32> buffer{};
  ::getxattr(link.c_str(), "system.sockprotoname", buffer.data(), buffer.size() - 1);
  const std::string_view protocol = buffer.data();
  if (protocol.starts_with("UNIX")) return "unix";
  if (protocol.starts_with("TCP")) return protocol.ends_with("v6") ? "tcp6" : "tcp";
  if (protocol.starts_with("UDP")) return protocol.ends_with("v6") ? "udp6" : "udp";
  return {};
}

}  // namespace

SocketTable parse_socket_table(std::string_view table, std::string_view text) {
  SocketTable sockets;
  while (!text.empty()) {
    const std::string_view line = base::take_until(text, '\n');
    if (table == "unix") {
      add_unix_socket(line, sockets);
    } else {
      add_internet_socket(table.substr(0, 3), line, sockets);
    }
  }
  return sockets;
}

std::string Resources::describe(pid_t task, int descriptor) {
  const std::string link = base::path_of(task, "fd/" + std::to_string(descriptor));
  std::string target = base::read_link(link).value_or("");
  constexpr std::string_view socket_mark = "socket:[";
  const std::string_view name = target.starts_with(socket_mark) ? table_of_socket(link) : "";
  if (name.empty()) return target;

  const auto [table, is_new] = tables_.try_emplace(name);
  if (is_new)
    table->second =
        parse_socket_table(name, base::read_file(base::path_of(task, "net/").append(name)).value_or(""));
  std::string_view inode = std::string_view(target).substr(socket_mark.size());
  const auto found =
      table->second.find(base::to_number<std::uint64_t>(base::take_until(inode, ']')).value_or(0));
  return found != table->second.end() ? found->second : target;
}

}  // namespace threadvitals::proc
