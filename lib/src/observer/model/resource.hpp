#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace threadvitals::model {

/// What the other end of a connection has not done, and for how long.
struct PeerSilence {
  enum class Kind {
    /// It has acknowledged a request, and sent nothing since.
    unanswered,
    unacknowledged,
    /// It has no room for what is still to be sent.
    unread,
    /// It owes nothing, and has sent nothing.
    silent
  };

  Kind kind = Kind::silent;
  double seconds = 0;
};

/// What a system call waits on.
struct Resource {
  enum class Kind {
    /// There is none, or its descriptor is closed or out of reach.
    none,
    /// A path that was given to a call, or an eventfd and its like.
    other,
    /// A regular file, a directory or a block device.
    file,
    /// A terminal, or another character device.
    device,
    /// Also a FIFO.
    pipe,
    tcp,
    udp,
    unix_socket,
    /// A socket of a rarer family, or one that the kernel's tables did not list.
    unidentified_socket,
    /// Several things, of which any ends the wait.
    poll_list,
    epoll_set,
    children
  };

  Kind kind = Kind::none;
  /// A path, a socket's own address, or the kernel's name for it: "pipe:[81]".
  std::string name;
  /// The address of a socket's other end, if it has one.
  std::string peer;
  bool listening = false;
  /// A connection that this process opened, and one that it accepted. One of a socket pair is neither.
  bool outbound = false;
  bool accepted = false;
  /// 0 if unknown.
  std::uint64_t inode = 0;
  /// Of an outbound connection whose server is in the same network namespace, and has not accepted it or has
  /// left it unread: the inode of that server's listener.
  std::uint64_t waiting_at = 0;
  /// Of one of several things.
  int descriptor = -1;
  /// Of several things: how many there are, and the first few.
  std::size_t count = 0;
  std::vector<Resource> members;
  /// It was read back from a file, so `name` is the whole of its text.
  bool is_recorded = false;
  std::optional<PeerSilence> silence;

  explicit operator bool() const { return kind != Kind::none; }
  bool is_internet() const { return kind == Kind::tcp || kind == Kind::udp; }
  bool is_socket() const {
    return is_internet() || kind == Kind::unix_socket || kind == Kind::unidentified_socket;
  }
};

/// A resource of which only the text was stored.
inline Resource recorded_resource(const std::string& text) {
  return {
      .kind = text.empty() ? Resource::Kind::none : Resource::Kind::other, .name = text, .is_recorded = true};
}

}  // namespace threadvitals::model
