#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

namespace threadvitals::symbols::helper {

/// Makes this process harmless to the one that started it: closes what it inherited, limits its memory, and
/// puts it first in line for the OOM killer. It can open no file afterwards.
void confine_this_process();

/// How much memory the helper may take. A cgroup that runs out may be killed as a whole, as Kubernetes
/// arranges, so this is at most half of what any cgroup (v2) above the helper has left.
/// `membership` is the text of /proc/self/cgroup.
std::size_t memory_allowance(const std::filesystem::path& cgroup_root, std::string_view membership);

}  // namespace threadvitals::symbols::helper
