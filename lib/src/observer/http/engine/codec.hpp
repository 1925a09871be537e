// HTTP's syntax, by cpp-httplib working on memory: it never sees a socket. Any thread may call these.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include "observer/http/message.hpp"

namespace threadvitals::http {

inline constexpr std::size_t max_head_bytes = std::size_t{32} << 10;

/// Call it before the others, and before serving.
void prepare_codec();

/// How many bytes of `input` make a request's head, or enough of one to refuse it; 0 if more must come.
std::size_t head_size(std::string_view input);

/// The request, or the response that refuses it.
std::variant<Request, Response> parse_request(std::string_view head);

/// The bytes of the response to that request, compressed if it accepts gzip.
std::string serialize(const Request& request, Response response);

}  // namespace threadvitals::http
