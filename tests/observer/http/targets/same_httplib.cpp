// Makes a host a user of the system's httplib, with its own copies of that header's inline functions.
#include <httplib.h>

const bool uses_httplib = [] {
  httplib::Server server;
  httplib::Response response;
  response.set_content("text", "text/plain");
  httplib::default_socket_options(-1);
  return server.is_valid();
}();
