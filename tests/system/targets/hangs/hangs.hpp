#pragma once

#include <functional>
#include <map>
#include <string>

/// By name. Each sets its hang going, and may be part of it. What it makes is never destroyed.
using Hangs = std::map<std::string, std::function<void()>>;

Hangs hangs_in_threads();
Hangs hangs_across_processes();
Hangs hangs_between_pools();

void start_thread(const std::string& name, std::function<void()> body);
/// NAME-0, NAME-1, and so on.
void start_threads(const std::string& name, int count, const std::function<void()>& body);
[[noreturn]] void stay();
/// Parks on a condition variable for good.
void wait_for_work();

/// Keeps a function in the stack under its own name: it is not inlined, cloned, merged or left by a jump.
#if __has_attribute(noipa)
#define OWN_FRAME [[gnu::noipa]]
#else
#define OWN_FRAME [[gnu::noinline]]
#endif
