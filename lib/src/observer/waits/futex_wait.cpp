#include "observer/waits/futex_wait.hpp"

#include <sys/syscall.h>

#include <algorithm>

#include "observer/model/spelling.hpp"
#include "observer/waits/c_library.hpp"
#include "observer/waits/system_call_wait.hpp"

namespace threadvitals::waits {
namespace {

/// From glibc 2.41, up to three of these lie on each call that can be cancelled.
bool is_cancellation_frame(const model::Frame& frame) {
  return frame.function.find("syscall_cancel") != std::string::npos;
}

void add_stack(FutexWait& wait) {
  wait.frames = wait.sample->thread.frames;
  if (wait.frames.empty()) return;
  if (wait.scene->runtime.library == &musl_library) {
    // Only its frames have no unwind information, and so no known function.
    wait.library_frames = std::ranges::find_if(wait.frames,
                                               [](const model::Frame& frame) {
                                                 return frame.function_address != 0 || frame.interrupted;
                                               }) -
                          wait.frames.begin();
    return;
  }
  wait.library_is_separate = is_glibc(wait.scene->modules, wait.frames.front());
  int real_frames = 0;
  for (const model::Frame& frame : wait.frames) {
    if (frame.module != wait.frames.front().module || frame.interrupted) break;
    ++wait.library_frames;
    if (frame.inlined || is_cancellation_frame(frame)) continue;
    if (++real_frames == (wait.library_is_separate ? 8 : 3)) break;
  }
}

/// Where later versions of glibc park a thread on a dummy futex, as refused_mutex.cpp tells, those
/// before 2.31 pause. Nothing else in libpthread calls a function in order to pause.
std::optional<FutexWait> pause_for_refused_mutex(const source::Memory& memory, const source::SystemCall& call,
                                                 const Scene& scene, const source::Sample& sample) {
  const std::span<const model::Frame> frames = sample.thread.frames;
  const auto innermost = std::ranges::find(frames, false, &model::Frame::inlined);
  if (frames.end() - innermost < 2 || !is_libpthread(scene.modules, innermost[1])) return std::nullopt;
  if (!innermost->function.empty() && innermost->function.find("pause_nocancel") == std::string::npos)
    return std::nullopt;
  const model::Wait plain = wait_in(call, model::KernelState::sleeping);
  if (plain.kind != model::WaitKind::sleep || plain.timed || !is_glibc(scene.modules, *innermost))
    return std::nullopt;
  FutexWait wait{.memory = memory,
                 .scene = &scene,
                 .sample = &sample,
                 .word = call.stack_pointer,
                 .operation = FUTEX_WAIT_BITSET,
                 .frames = frames,
                 .library_is_separate = true};
  wait.library_frames = static_cast<std::size_t>(
      std::ranges::find_if(frames,
                           [&](const model::Frame& frame) { return !is_glibc(scene.modules, frame); }) -
      frames.begin());
  return wait;
}

}  // namespace

std::optional<FutexWait> FutexWait::of(const source::Memory& memory, const source::SystemCall& call,
                                       const Scene* scene, const source::Sample* sample) {
  if (call.number != SYS_futex)
    return sample != nullptr ? pause_for_refused_mutex(memory, call, *scene, *sample) : std::nullopt;
  constexpr int futex_lock_pi2 = 13;
  const auto flags = static_cast<int>(call.arguments[1]);
  const int operation = (flags & FUTEX_CMD_MASK) == futex_lock_pi2 ? FUTEX_LOCK_PI : flags & FUTEX_CMD_MASK;
  if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET && operation != FUTEX_LOCK_PI)
    return std::nullopt;
  FutexWait wait{.memory = memory,
                 .scene = scene,
                 .sample = sample,
                 .word = call.arguments[0],
                 .stack_pointer = call.stack_pointer,
                 .operation = operation,
                 .shared = (flags & FUTEX_PRIVATE_FLAG) == 0,
                 .timed = call.arguments[3] != 0,
                 .value = static_cast<std::uint32_t>(call.arguments[2])};
  if (sample != nullptr) add_stack(wait);
  return wait;
}

bool FutexWait::under(std::string_view name) const {
  return std::ranges::any_of(frames.first(library_frames), [&](const model::Frame& frame) {
    return frame.function.find(name) != std::string::npos;
  });
}

const model::Frame* FutexWait::frame_named(std::string_view name) const {
  int real_frames = 0;
  for (std::size_t i = 0; i < frames.size() && real_frames < 6; ++i) {
    // A template's arguments may name anything.
    const std::string_view function = frames[i].function;
    if (function.substr(0, 160).find(name) != std::string_view::npos) return &frames[i];
    if (i >= library_frames && !frames[i].inlined) ++real_frames;
  }
  return nullptr;
}

const model::Frame* FutexWait::libcxx_frame(std::string_view name) const {
  constexpr std::string_view prefix = "std::__1::";
  const auto inner = frames.first(std::min(frames.size(), library_frames + 4));
  const auto frame = std::ranges::find_if(inner, [&](const model::Frame& one) {
    return one.function.starts_with(prefix) &&
           std::string_view(one.function).substr(prefix.size()).starts_with(name);
  });
  return frame != inner.end() ? &*frame : nullptr;
}

std::optional<LockWait> read_lock_wait(const FutexWait& wait) {
  for (const auto read : {read_future, read_blocked_submit}) {
    if (auto lock = read(wait)) return lock;
  }
  if (wait.scene == nullptr) {
    // A quick look does not know the library. What it finds without an owner is the less sure.
    const auto lock = glibc_library.read_lock(wait);
    const auto other = lock && lock->owner != 0 ? std::nullopt : musl_library.read_lock(wait);
    return other ? other : lock;
  }
  if (wait.scene->runtime.library == nullptr) return std::nullopt;
  auto lock = wait.scene->runtime.library->read_lock(wait);
  if (wait.frames.empty() || (lock && lock->kind != model::WaitKind::condition)) return lock;
  for (const auto read :
       {read_static_guard, read_once_flag, read_libcxx_lock, read_python_lock, read_ownerless_lock}) {
    if (auto built_on_it = read(wait)) return built_on_it;
  }
  return lock;
}

LockWait::Evidence evidence_for(const FutexWait& wait, std::string_view call) {
  if (wait.under(call)) return LockWait::Evidence::call;
  const bool nameless = !wait.frames.empty() && wait.frames.front().function.empty();
  return nameless ? LockWait::Evidence::layout : LockWait::Evidence::none;
}

std::vector<std::uint64_t> stack_words(const source::Memory& memory, std::uint64_t begin, std::uint64_t end) {
  constexpr std::uint64_t most_bytes = std::uint64_t{16} * 1024;
  std::vector<std::uint64_t> words(end > begin ? std::min(end - begin, most_bytes) / 8 : 0);
  words.resize(memory.read(begin, std::as_writable_bytes(std::span(words))) / 8);
  return words;
}

std::vector<std::uint64_t> words_up_to(const FutexWait& wait, const model::Frame& frame) {
  const auto outer = std::ranges::find_if(
      wait.frames, [&](const model::Frame& other) { return other.stack_pointer > frame.stack_pointer; });
  return stack_words(wait.memory, wait.stack_pointer,
                     (outer != wait.frames.end() ? *outer : frame).stack_pointer);
}

std::string stream_name(const FutexWait& wait, int descriptor) {
  if (wait.scene == nullptr) return {};
  source::KernelView* kernel = descriptor >= 0 ? wait.scene->source.kernel() : nullptr;
  const std::string file = kernel != nullptr ? model::resource_text(kernel->open_file(descriptor)) : "";
  return "the stdio lock of " + (file.empty() ? "descriptor " + std::to_string(descriptor) : file);
}

std::string variable_at(const Scene& scene, std::uint64_t address) {
  unwind::Module* module = scene.modules.module_at(address);
  return module != nullptr ? module->names.variable_at(address - module->image.bias()) : "";
}

std::uint64_t variable_beside(const Scene& scene, std::uint64_t near, std::string_view name) {
  unwind::Module* module = scene.modules.module_at(near);
  const auto address = module != nullptr ? module->names.address_of(name) : std::nullopt;
  return address ? *address + module->image.bias() : 0;
}

}  // namespace threadvitals::waits
