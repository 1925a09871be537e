#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "observer/http/server.hpp"

namespace threadvitals::test {

inline constexpr const char* any_port = "127.0.0.1:0";
inline constexpr std::size_t large_body_bytes = std::size_t{16} << 20;

inline std::vector<http::Route> sample_routes() {
  const auto saying = [](const std::string& text) {
    return [text](const http::Request&) { return http::plain_response(200, text); };
  };
  return {
      {.path = "/metrics", .answer = saying("numbers")},
      {.path = "/secret", .diagnostic = true, .slow = true, .answer = saying("stacks")},
      {.path = "/large",
       .answer =
           [](const http::Request&) { return http::Response{.body = std::string(large_body_bytes, 'x')}; }},
      {.path = "/broken",
       .answer = [](const http::Request&) -> http::Response { throw std::runtime_error("it broke"); }},
      {.path = "/echo/*",
       .answer =
           [](const http::Request& request) {
             std::string text = request.path;
             for (const auto& [name, value] : request.parameters)
               text.append(" ").append(name).append("=").append(value);
             return http::plain_response(200, text);
           }},
  };
}

}  // namespace threadvitals::test
