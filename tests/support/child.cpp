#include "support/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace threadvitals::test {
namespace {

constexpr int patience_ms = 120'000;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

}  // namespace

std::string built(std::string_view program) { return THREADVITALS_BIN_DIR "/" + std::string(program); }

Child::Child(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
  std::vector<std::string> words{"env"};
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (auto& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // Input is a socket so that a write to a child that has gone is an error, not SIGPIPE.
  std::array<int, 2> in{};
  std::array<int, 2> out{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, in.data()), "socketpair");
  checked(::pipe2(out.data(), O_CLOEXEC), "pipe2");
  err_ = checked(::memfd_create("stderr", MFD_CLOEXEC), "memfd_create");
  ::fcntl(err_, F_SETFL, O_APPEND);
  pid_ = checked(::fork(), "fork");
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(in[0], STDIN_FILENO);
    ::dup2(out[1], STDOUT_FILENO);
    ::dup2(err_, STDERR_FILENO);
    ::execvp(arguments[0], arguments.data());
    ::_exit(127);
  }
  ::close(in[0]);
  ::close(out[1]);
  in_ = in[1];
  out_ = out[0];
}

Child::~Child() {
  if (!status_) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  for (const int descriptor : {in_, out_, err_}) {
    if (descriptor >= 0) ::close(descriptor);
  }
}

void Child::write_line(std::string_view line) const {
  const std::string text = std::string(line) + '\n';
  checked(static_cast<int>(::send(in_, text.data(), text.size(), MSG_NOSIGNAL)), "write to child");
}

bool Child::read_more() {
  pollfd waiting{out_, POLLIN, 0};
  if (TEMP_FAILURE_RETRY(::poll(&waiting, 1, patience_ms)) == 0) {
    throw std::runtime_error("the child is silent; its standard error:\n" + errors());
  }
  std::array<char, 65536> buffer{};
  const auto count = TEMP_FAILURE_RETRY(::read(out_, buffer.data(), buffer.size()));
  if (count <= 0) return false;
  unread_.append(buffer.data(), count);
  return true;
}

std::string Child::read_line() {
  while (unread_.find('\n') == std::string::npos) {
    if (!read_more()) throw std::runtime_error("the child ended; its standard error:\n" + errors());
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

std::string Child::errors() const {
  std::string text(::lseek(err_, 0, SEEK_END), '\0');
  text.resize(checked(static_cast<int>(::pread(err_, text.data(), text.size(), 0)), "pread"));
  return text;
}

Outcome Child::finish() {
  if (!status_) {
    ::close(std::exchange(in_, -1));
    while (read_more()) {
    }
    int status = 0;
    TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return {*status_, unread_, errors()};
}

}  // namespace threadvitals::test
