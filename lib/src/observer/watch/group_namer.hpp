#pragma once

#include <functional>
#include <string>
#include <vector>

#include "observer/watch/observer_options.hpp"

namespace threadvitals::watch {

/// A thread's group, from its name and its pool (empty if none). The result is valid UTF-8.
using GroupNamer = std::function<std::string(const std::string& thread_name, const std::string& pool)>;

/// By the first rule that matches, else the pool, else the name without its number.
GroupNamer group_namer(const std::vector<GroupRule>& rules);

}  // namespace threadvitals::watch
