// hanging_mount FOLDER FILE...: serves the files from a FUSE mount on FOLDER, in a mount namespace of its
// own. It prints "mounted", or why not. After the line "hang" it takes requests and never answers them, as a
// network file system does when its server has gone. Not even SIGKILL ends such a request.
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

namespace {

int g_device = -1;
/// The file at index `i` has the node id `i + first_file`.
std::vector<std::filesystem::path> g_files;
constexpr std::uint64_t first_file = FUSE_ROOT_ID + 1;

void answer(const fuse_in_header& request, int error, void* body = nullptr, std::size_t size = 0) {
  fuse_out_header header{static_cast<std::uint32_t>(sizeof header + size), -error, request.unique};
  const std::array<iovec, 2> parts{{{&header, sizeof header}, {body, size}}};
  [[maybe_unused]] const auto written = ::writev(g_device, parts.data(), parts.size());
}

template <class Body>
void answer_with(const fuse_in_header& request, Body body) {
  answer(request, 0, &body, sizeof body);
}

fuse_attr attributes_of(std::uint64_t node) {
  fuse_attr attributes{};
  attributes.ino = node;
  attributes.nlink = 1;
  attributes.mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755;
  if (node != FUSE_ROOT_ID) attributes.size = std::filesystem::file_size(g_files.at(node - first_file));
  attributes.mtime = static_cast<std::uint64_t>(::time(nullptr)) / 60 * 60;
  return attributes;
}

void serve(const fuse_in_header& request, const char* body) {
  switch (request.opcode) {
    case FUSE_INIT:
      return answer_with(request,
                         fuse_init_out{.major = FUSE_KERNEL_VERSION, .minor = 31, .max_write = 4096});
    case FUSE_LOOKUP:
      for (std::uint64_t i = 0; i < g_files.size(); ++i) {
        if (g_files[i].filename() == body)
          return answer_with(request,
                             fuse_entry_out{.nodeid = i + first_file, .attr = attributes_of(i + first_file)});
      }
      return answer(request, ENOENT);
    case FUSE_GETATTR:
      return answer_with(request, fuse_attr_out{.attr = attributes_of(request.nodeid)});
    case FUSE_OPEN:
      return answer_with(request, fuse_open_out{.open_flags = FOPEN_KEEP_CACHE});
    case FUSE_STATFS:
      return answer_with(request, fuse_statfs_out{});
    case FUSE_READ: {
      fuse_read_in wanted{};
      std::memcpy(&wanted, body, sizeof wanted);
      std::vector<char> bytes(wanted.size);
      const int file = ::open(g_files.at(request.nodeid - first_file).c_str(), O_RDONLY | O_CLOEXEC);
      const ssize_t size = ::pread(file, bytes.data(), bytes.size(), static_cast<off_t>(wanted.offset));
      ::close(file);
      return size < 0 ? answer(request, EIO)
                      : answer(request, 0, bytes.data(), static_cast<std::size_t>(size));
    }
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
      return;
    default:
      return answer(request, ENOSYS);
  }
}

}  // namespace

int main(int argc, char** argv) {
  g_files.assign(argv + 2, argv + argc);
  g_device = ::open("/dev/fuse", O_RDWR | O_CLOEXEC);
  const std::string options =
      "fd=" + std::to_string(g_device) + ",rootmode=40000,user_id=0,group_id=0,allow_other";
  const bool mounted = g_device >= 0 && ::unshare(CLONE_NEWNS) == 0 &&
                       ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                       ::mount("hanging", argv[1], "fuse", MS_RDONLY, options.c_str()) == 0;
  std::cout << (mounted ? "mounted" : std::strerror(errno)) << std::endl;

  std::vector<char> request(std::size_t{1} << 17);
  std::array<pollfd, 2> inputs{{{STDIN_FILENO, POLLIN, 0}, {g_device, POLLIN, 0}}};
  for (bool hangs = false; mounted && ::poll(inputs.data(), inputs.size(), -1) > 0;) {
    if (std::string line; inputs[0].revents != 0) {
      if (!std::getline(std::cin, line)) break;
      hangs = line == "hang";
      std::cout << "done" << std::endl;
    } else if (::read(g_device, request.data(), request.size()) > 0 && !hangs) {
      fuse_in_header header{};
      std::memcpy(&header, request.data(), sizeof header);
      serve(header, request.data() + sizeof header);
    }
  }
}
