#include "observer/http/engine/peer.hpp"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "plain_text.hpp"

namespace threadvitals::http {
namespace {

/// The same in every network namespace. Naming it also finds a socket that is bound to the device.
constexpr std::uint32_t loopback_interface = 1;

bool maps_every_user() {
  const auto map = base::read_file("/proc/self/uid_map");
  // A kernel without user namespaces has no such file.
  if (!map) return errno == ENOENT && base::read_link("/proc/self").has_value();
  std::uint64_t mapped_users = 0;
  for (std::string_view rest = *map; !rest.empty();) {
    std::string_view range = base::take_until(rest, '\n');
    base::take_word(range);
    base::take_word(range);
    mapped_users += base::to_number<std::uint64_t>(base::take_word(range)).value_or(0);
  }
  return mapped_users == UINT32_MAX;
}

std::optional<uid_t> read_overflow_user() {
  constexpr uid_t kernel_default = 65534;
  if (maps_every_user()) return std::nullopt;
  const std::string text = base::read_file("/proc/sys/kernel/overflowuid").value_or("");
  return base::to_number<uid_t>(trimmed(text)).value_or(kernel_default);
}

/// Where no connection matches, the kernel answers with a listener on that port. It gives user 0 for a
/// socket that its process has closed, which has no inode. A client may have shut down its sending side.
bool is_open_connection(const inet_diag_msg& found) {
  const int state = found.idiag_state;
  return found.idiag_inode != 0 &&
         (state == TCP_ESTABLISHED || state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2);
}

}  // namespace

PeerFinder::PeerFinder() : overflow_user_(read_overflow_user()) { open(); }

void PeerFinder::open() {
  netlink_.reset();
  base::Descriptor made(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  // Once it is connected to the kernel, no process can send to it.
  const sockaddr_nl kernel{.nl_family = AF_NETLINK};
  if (made && ::connect(made.get(), reinterpret_cast<const sockaddr*>(&kernel), sizeof kernel) == 0) {
    netlink_.emplace(std::move(made));
  } else {
    open_error_ = errno;
  }
}

std::string PeerFinder::problem() const {
  if (netlink_) return {};
  return "the server cannot open a netlink socket (" + std::generic_category().message(open_error_) +
         "). Under systemd, add AF_NETLINK to RestrictAddressFamilies";
}

Peer PeerFinder::identify(int connection, const Endpoint& remote) {
  if (!remote.is_loopback()) return {};
  if (!netlink_ || !netlink_->is_intact()) open();
  if (!netlink_) return {.loopback = true, .problem = problem()};

  Endpoint local;
  ::getsockname(connection, local.address(), &local.size);
  const auto found = look_up(remote, local);
  if (!found || !is_open_connection(*found)) {
    return {.loopback = true,
            .problem =
                "the kernel shows no open socket at your end. A firewall rule may have redirected "
                "the connection, or the kernel may lack the tcp_diag module"};
  }
  if (found->idiag_uid == overflow_user_) {
    return {.loopback = true, .problem = "your user has no id of its own in the server's user namespace"};
  }
  return {.loopback = true, .user = found->idiag_uid};
}

std::optional<inet_diag_msg> PeerFinder::look_up(const Endpoint& source, const Endpoint& destination) {
  struct Question {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{};
  question.header = {.nlmsg_len = sizeof question,
                     .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                     .nlmsg_flags = NLM_F_REQUEST,
                     .nlmsg_seq = ++sequence_};
  question.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = question.body.id;
  id.idiag_sport = htons(static_cast<in_port_t>(source.port()));
  id.idiag_dport = htons(static_cast<in_port_t>(destination.port()));
  id.idiag_if = loopback_interface;
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  // A connection over IPv4 is filed under IPv4, whichever family its two sockets have.
  const in6_addr from = source.ip();
  const in6_addr to = destination.ip();
  const bool ipv4 = IN6_IS_ADDR_V4MAPPED(&from);
  const std::size_t size = ipv4 ? sizeof(in_addr) : sizeof(in6_addr);
  question.body.sdiag_family = ipv4 ? AF_INET : AF_INET6;
  std::memcpy(id.idiag_src, &from.s6_addr[sizeof from - size], size);
  std::memcpy(id.idiag_dst, &to.s6_addr[sizeof to - size], size);
  if (::send(netlink_->get(), &question, sizeof question, 0) < 0) return std::nullopt;

  // The kernel has answered by the time `send` returns. The attributes after the body are cut off.
  struct Answer {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  ssize_t received = 0;
  do {
    received = ::recv(netlink_->get(), &answer, sizeof answer, 0);
  } while (received > 0 && answer.header.nlmsg_seq != sequence_);
  if (received != sizeof answer || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return std::nullopt;
  return answer.body;
}

}  // namespace threadvitals::http
