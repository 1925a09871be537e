// Loading code that must not meet the host's own versions of the same libraries.
#pragma once

#include "observer/http/engine.hpp"

namespace threadvitals::http {

/// Loads a library for good, unseen by the host. It and the libraries that come with it call only each other
/// and the C and C++ runtimes. Those that the host had loaded before are shared, and are not changed.
///
/// The loader looks for every symbol in the host first, and so mixes two versions of a library. RTLD_DEEPBIND
/// reverses that for all symbols, which would bypass the host's `malloc` and a sanitizer's interceptors.
/// Returns a handle for `dlsym`. Throws std::runtime_error with the loader's reason.
void* load_privately(const char* file);

/// Each loads the HTTP module that way, from beside the file that holds this code. Throws std::runtime_error,
/// naming what is missing.
StartEngine* load_engine();
PostJson* load_client();

}  // namespace threadvitals::http
