#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observer/base/descriptor.hpp"

// Reading under /proc. A failure leaves its reason in `errno`. A relative path starts at `folder`.

namespace threadvitals::base {

/// Whether `errno` blames the reader's own lack of descriptors or memory, and so says nothing of the file.
inline bool ran_short() { return errno == EMFILE || errno == ENFILE || errno == ENOMEM; }

/// "/proc/PID/entry".
std::string path_of(pid_t pid, std::string_view entry);

std::optional<std::string> read_file(const std::string& path, int folder = AT_FDCWD);

/// Whole lines, of about `most_bytes` at most. Empty if the file cannot be read.
std::string read_first_lines(const std::string& path, std::size_t most_bytes);

/// For files that the kernel writes in one piece, such as a task's `stat`: spares the last, empty read.
std::optional<std::string> read_record(const std::string& path, int folder = AT_FDCWD);

std::optional<std::string> read_link(const std::string& path, int folder = AT_FDCWD);

/// The entries of a folder whose names are numbers, in order: processes, tasks or descriptors.
std::optional<std::vector<int>> list_numbers(const std::string& path);

/// Opens a file for reading only if it is a regular one. A watched process chooses the paths that
/// come here, and merely opening a device or a FIFO can have effects or block. So can reading the
/// kernel's own files, such as /proc/kmsg, which are refused too. With O_NOFOLLOW in `flags`, so is a
/// symbolic link. A refusal is EINVAL.
Descriptor open_regular(const std::string& path, int flags = 0);

}  // namespace threadvitals::base
