#pragma once

#include "observer/http/engine.hpp"

namespace threadvitals::http {

/// Loads the HTTP module, for good, from beside the file that holds this code.
///
/// Throws std::runtime_error if it is missing, or if the host exports its own copy of a library that
/// the module would call. OpenSSL and yaml-cpp count only `with_web_config`.
StartEngine* load_engine(bool with_web_config);

/// The same for the module's client.
PostJson* load_client(bool with_tls);

}  // namespace threadvitals::http
