#include "observer/source/live/perf_sample.hpp"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "observer/base/descriptor.hpp"

namespace threadvitals::live {
namespace {

/// A record's size has 16 bits, and the ring's is a power of two.
constexpr std::size_t ring_data_bytes = std::size_t{64} * 1024;
constexpr std::uint32_t sampled_stack_bytes = 60 * 1024;

std::size_t ring_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)) + ring_data_bytes; }

base::Descriptor open_task_clock(pid_t thread, bool user_only) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.sample_period = 100'000;  // Nanoseconds on a CPU.
  attributes.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = source::perf_register_mask;
  attributes.sample_stack_user = sampled_stack_bytes;
  attributes.disabled = 1;
  attributes.exclude_hv = 1;
  attributes.exclude_kernel = user_only ? 1 : 0;
  return base::Descriptor(
      static_cast<int>(::syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

/// How a sample begins. The stack follows, and then the number of its bytes that the kernel could copy.
struct SampleHead {
  perf_event_header header;
  std::uint64_t abi;
  source::PerfRegisters registers;
  std::uint64_t stack_bytes;
};

source::StackCopy copy_from(const SampleHead& head, const std::byte* stack) {
  std::uint64_t copied = 0;
  std::memcpy(&copied, stack + head.stack_bytes, sizeof copied);
  source::StackCopy copy{.registers = source::registers_of(head.registers)};
  // perf leaves out the red zone. Unwinding needs it only in an epilogue, to find the frame pointer that has
  // just been popped, whose value is in the register again.
  copy.start = copy.registers.stack_pointer() - source::red_zone_bytes;
  copy.bytes.resize(source::red_zone_bytes);
  const std::uint64_t frame_pointer = copy.registers.frame_pointer();
  for (std::size_t at = 0; at < copy.bytes.size(); at += sizeof frame_pointer) {
    std::memcpy(&copy.bytes[at], &frame_pointer, sizeof frame_pointer);
  }
  copy.bytes.insert(copy.bytes.end(), stack, stack + std::min(copied, head.stack_bytes));
  return copy;
}

}  // namespace

void PerfSample::Unmap::operator()(std::byte* ring) const { ::munmap(ring, ring_bytes()); }

std::optional<PerfSample> PerfSample::request(pid_t thread) {
  base::Descriptor event = open_task_clock(thread, false);
  // Without privilege, a thread can be sampled only while it is in its own code.
  if (!event && (errno == EACCES || errno == EPERM)) event = open_task_clock(thread, true);
  if (!event) return std::nullopt;

  // Mapped writable, the ring is never overwritten, so its first sample stays.
  void* ring = ::mmap(nullptr, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (ring == MAP_FAILED) {
    errno = ENOMEM;
    return std::nullopt;
  }
  PerfSample sample(static_cast<std::byte*>(ring));
  // The event turns itself off after one sample.
  if (::ioctl(event.get(), PERF_EVENT_IOC_REFRESH, 1) != 0) return std::nullopt;
  return sample;
}

std::optional<source::StackCopy> PerfSample::take() const {
  const auto* control = reinterpret_cast<const perf_event_mmap_page*>(ring_.get());
  const std::byte* data = ring_.get() + ring_bytes() - ring_data_bytes;
  const std::size_t end =
      std::min<std::size_t>(__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE), ring_data_bytes);
  SampleHead head{};
  for (std::size_t at = 0; at + sizeof head <= end; at += std::max<std::size_t>(head.header.size, 8)) {
    std::memcpy(&head, data + at, sizeof head);
    const bool whole =
        head.stack_bytes <= sampled_stack_bytes && at + sizeof head + head.stack_bytes + 8 <= end;
    if (head.header.type == PERF_RECORD_SAMPLE && head.abi == PERF_SAMPLE_REGS_ABI_64 && whole) {
      return copy_from(head, data + at + sizeof head);
    }
  }
  return std::nullopt;
}

}  // namespace threadvitals::live
