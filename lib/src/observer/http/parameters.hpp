// What the routes share: reading a request's parameters, and answering or refusing it.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "observer/http/message.hpp"
#include "observer/render/format.hpp"
#include "observer/render/printable.hpp"
#include "observer/watch/observer.hpp"

namespace threadvitals::http {

inline Response formatted_response(render::Format format, std::string body) {
  return {.content_type = std::string(render::media_type(format)), .body = std::move(body)};
}

/// `write` takes a `base::TextSink`, and must own what it writes.
inline Response streamed_response(render::Format format, decltype(Response::write_body) write) {
  return {.content_type = std::string(render::media_type(format)), .write_body = std::move(write)};
}

/// The sentence may quote the request, and is read in a terminal.
inline Response refusal(int status, const std::string& sentence) {
  return plain_response(status, render::printable(sentence));
}

inline std::string listed(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  return list.empty() ? "none" : list;
}

/// Empty if it is absent.
inline std::string parameter(const Request& request, const std::string& name) {
  if (request.parameters.count(name) > 1) throw std::invalid_argument(name + " is given more than once.");
  const auto found = request.parameters.find(name);
  return found == request.parameters.end() ? "" : found->second;
}

inline render::Format format_of(const Request& request) {
  if (const std::string name = parameter(request, "format"); !name.empty()) return render::format_named(name);
  return request.accept.find("application/json") == std::string::npos ? render::Format::text
                                                                      : render::Format::json;
}

/// Throws std::invalid_argument, with a sentence, for a bad parameter.
using Page = Response (*)(watch::Observer&, const Request&);

inline std::function<Response(const Request&)> answer_by(Page page, watch::Observer& observer) {
  return [&observer, page](const Request& request) {
    try {
      return page(observer, request);
    } catch (const std::invalid_argument& error) {
      return refusal(400, error.what());
    }
  };
}

}  // namespace threadvitals::http
