// Reading the users that an option names.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace threadvitals::http {

/// The names in "alice, bob".
std::vector<std::string> split_user_names(std::string_view list);

/// The id of a user's name. A number stands for itself, since a container's users often have no names.
/// Throws std::invalid_argument, quoting the name. It may wait for a directory service.
uid_t user_id_of(const std::string& name);

}  // namespace threadvitals::http
