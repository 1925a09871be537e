#include "observer/runtimes/python/cpython.hpp"

#include "observer/runtimes/python/threads.hpp"

namespace threadvitals::runtimes::python {
namespace {

/// Enough for the most frames that a dump may have, and read within about a second.
constexpr std::size_t allowance_for_a_dump = std::size_t{384} << 20;

bool is_interpreter_file(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("python") || name.starts_with("libpython");
}

class CPython final : public Interpreter {
 public:
  CPython(const unwind::ModuleMap& modules, const unwind::Module& home, const Layout& layout,
          std::uint64_t runtime)
      : modules_(modules),
        home_(home),
        is_built_in_(!is_interpreter_file(home.header.path)),
        threads_(modules.memory(), layout, runtime, allowance_for_a_dump) {}

  source::InterpretedStack stack_of(pid_t thread, bool stands_still, std::size_t most_frames) override {
    return threads_.stack_of(thread, stands_still, most_frames);
  }
  std::string name_of(pid_t thread) override { return threads_.name_of(thread); }
  std::optional<Awaited> awaited_by(const source::Sample& sample, std::uint64_t word) override {
    return threads_.awaited_by(sample.interpreted, word);
  }

  bool owns(const model::Frame& frame) const override {
    if (!frame.module) return false;
    const unwind::Module* module = modules_.listed()[*frame.module];
    if (module != &home_) return module->header.path.find("/lib-dynload/") != std::string::npos;
    const std::string& name = frame.function;
    return !is_built_in_ || name.empty() || name.starts_with("Py") || name.starts_with("_Py");
  }
  bool evaluates(const model::Frame& frame) const override {
    return frame.function.starts_with("_PyEval_EvalFrameDefault");
  }

 private:
  const unwind::ModuleMap& modules_;
  const unwind::Module& home_;
  const bool is_built_in_;
  Threads threads_;
};

/// To look a symbol up is dear, so the program is asked only if the names of its files speak of Python.
unwind::Module* module_with_runtime(unwind::ModuleMap& modules) {
  const source::Mapping* program = nullptr;
  for (const source::Mapping& code : modules.mappings()) {
    if (!code.executable || !code.path.starts_with('/')) continue;
    if (program == nullptr) program = &code;
    const bool is_extension = code.path.find(".cpython-3") != std::string::npos;
    if (!is_extension && !is_interpreter_file(code.path)) continue;
    unwind::Module* module = modules.module_at((is_extension ? program : &code)->start);
    if (module != nullptr && module->names.address_of("_PyRuntime").value_or(0) != 0) return module;
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<Interpreter> find_cpython(unwind::ModuleMap& modules, std::vector<std::string>& notes) {
  unwind::Module* home = module_with_runtime(modules);
  if (home == nullptr) return nullptr;
  const auto address_of = [&](std::string_view symbol) {
    const auto offset = home->names.address_of(symbol);
    return offset ? *offset + home->image.bias() : 0;
  };
  const std::uint64_t runtime = address_of("_PyRuntime");
  const std::uint32_t version =
      modules.memory().read_value<std::uint32_t>(address_of("Py_Version")).value_or(0);
  if (const auto layout = layout_of(modules.memory(), runtime, version))
    return std::make_unique<CPython>(modules, *home, *layout, runtime);
  notes.push_back(
      "Python's frames are not shown, because " + home->header.path +
      " is an unknown build. They are known for the releases of CPython 3.11 to 3.14 that have a GIL.");
  return nullptr;
}

}  // namespace threadvitals::runtimes::python
