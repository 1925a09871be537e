#pragma once

#include "observer/runtimes/interpreter.hpp"

namespace threadvitals::runtimes::python {

/// As `find_interpreter`, for CPython: a program of its own, a library, or built into another program.
std::unique_ptr<Interpreter> find_cpython(unwind::ModuleMap& modules, std::vector<std::string>& notes);

}  // namespace threadvitals::runtimes::python
