// The shop's dependency: it takes 20 ms to reserve an item. Prints its port, and serves until killed.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <thread>

int main() {
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  if (::bind(listener, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      ::listen(listener, SOMAXCONN) != 0 ||
      ::getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    std::perror("inventory: cannot listen on 127.0.0.1");
    return 1;
  }
  std::cout << "inventory " << ntohs(address.sin_port) << std::endl;

  for (int client = 0; (client = ::accept(listener, nullptr, nullptr)) >= 0;) {
    std::thread([client] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      ::send(client, "y", 1, MSG_NOSIGNAL);
      ::close(client);
    }).detach();
  }
  std::perror("inventory: accept");
  return 1;
}
