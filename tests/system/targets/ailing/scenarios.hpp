#pragma once

#include <functional>
#include <map>
#include <string>

/// By name. Each sets its trouble going and returns; what it makes is never destroyed.
using Scenarios = std::map<std::string, std::function<void()>>;

Scenarios lock_scenarios();
Scenarios pool_scenarios();

/// Starts a detached thread of that name.
void start_thread(const char* name, std::function<void()> body);

/// What to do when the test writes a line.
inline std::function<void()> on_line = [] {};
