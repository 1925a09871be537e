#include "observer/incident/hung_disk.hpp"

#include <sys/syscall.h>
#include <unistd.h>

namespace threadvitals::test {

std::atomic<Gate*> hung_disk{nullptr};

extern "C" int fdatasync(int descriptor) {
  if (Gate* gate = hung_disk.exchange(nullptr)) gate->pass();
  return static_cast<int>(::syscall(SYS_fdatasync, descriptor));
}

}  // namespace threadvitals::test
