#include <doctest/doctest.h>
#include <unistd.h>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/file_locks.hpp"
#include "observer/source/live/proc/maps.hpp"
#include "observer/source/live/proc/socket_table.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::proc {
namespace {

const std::string stat_line =
    "4101 (a) b\n(c) S 4000 4100 4100 0 -1 4194368 12 0 0 0 70 9 0 0 20 0 33 0 123456 1000 100 "
    "18446744073709551615 1 1 1 0 0 0 0 0 0 0 0 0 -1 1 0 0 0 0 0 1 1 1 1 1 1 1 11\n";

TEST_CASE("stat is read past a name with spaces, parentheses and a newline") {
  const Stat stat = parse_stat(stat_line).value();
  CHECK(stat.name == "a) b\n(c");
  CHECK(stat.state == 'S');
  CHECK(stat.parent == 4000);
  CHECK(stat.user_ticks == 70);
  CHECK(stat.system_ticks == 9);
  CHECK(stat.threads == 33);
  CHECK(stat.start_ticks == 123456);
  CHECK(stat.exit_status == 11);
  CHECK_FALSE(stat.kernel_thread);
}

TEST_CASE("text that is cut short is refused") {
  for (std::size_t size = 0; size < stat_line.find("123456"); ++size)
    CHECK_FALSE(parse_stat(stat_line.substr(0, size)));
  CHECK_FALSE(parse_status("Name:\tshop\n"));
  CHECK_FALSE(parse_schedstat("1 2"));
  CHECK_FALSE(parse_system_call("202 0x1 0x2"));
}

TEST_CASE("status gives the innermost id and the effective user") {
  const Status status = parse_status(
                            "Name:\tTgid: 1\nTgid:\t4100\nPid:\t4101\nTracerPid:\t77\nUid:\t1\t2\t3\t4\n"
                            "NSpid:\t4101\t50\t8\nSigBlk:\t8000000000000002\nvoluntary_ctxt_switches:\t5\n"
                            "nonvoluntary_ctxt_switches:\t6\n")
                            .value();
  CHECK(status.process == 4100);
  CHECK(status.namespace_id == 8);
  CHECK(status.namespace_depth == 3);
  CHECK(status.tracer == 77);
  CHECK(status.uid == 2);
  CHECK(status.blocked_signals == 0x8000000000000002);
  CHECK(status.voluntary_switches == 5);
  CHECK(status.involuntary_switches == 6);
}

TEST_CASE("the syscall file has three forms") {
  CHECK(parse_system_call("running\n").value().running);
  CHECK(parse_system_call("-1 0x7f00 0x4000\n") ==
        source::SystemCall{.stack_pointer = 0x7f00, .program_counter = 0x4000});
  CHECK(parse_system_call("202 0x10 0x80 0x2 0x0 0x0 0xffffffffffffffff 0x7f00 0x4000\n") ==
        source::SystemCall{false, 202, {0x10, 0x80, 2, 0, 0, ~0ULL}, 0x7f00, 0x4000});
}

TEST_CASE("this kernel's files are understood") {
  CHECK(parse_stat(base::read_record("/proc/thread-self/stat").value()).value().parent == ::getppid());
  CHECK(parse_status(base::read_record("/proc/thread-self/status").value()).value().namespace_id ==
        ::gettid());
  const auto mappings = parse_maps(base::read_file("/proc/self/maps").value());
  const source::Mapping* code = source::mapping_at(mappings, reinterpret_cast<std::uint64_t>(&parse_maps));
  REQUIRE(code != nullptr);
  CHECK(code->executable);
  CHECK(code->path == base::read_link("/proc/self/exe"));
}

TEST_CASE("maps keeps paths whole, and stays in order when it was read while changing") {
  const auto mappings = parse_maps(
      "1000-3000 r-xp 00002000 fe:01 42     /opt/my shop/lib.so (deleted)\n"
      "not a mapping\n"
      "3000-5000 rw-p 00000000 00:00 0 \n"
      "4000-6000 rw-s 00000000 00:00 0 \n");
  REQUIRE(mappings.size() == 2);
  CHECK(mappings[0].path == "/opt/my shop/lib.so");
  CHECK(mappings[0].deleted);
  CHECK(mappings[0].offset == 0x2000);
  CHECK(mappings[1].shared);
  CHECK(source::mapping_at(mappings, 0x2fff) == mappings.data());
  CHECK(source::mapping_at(mappings, 0x3000) == nullptr);
}

TEST_CASE("sockets are described by their ends") {
  const auto sockets_in = [](std::string_view table, std::string_view text) {
    std::string all;
    parse_socket_table(table, text, [&](const SocketReport& socket) {
      all += std::to_string(socket.inode) + ' ' + socket.name() +
             (socket.remote.port != 0 ? " to " + socket.remote.text() : "") +
             (socket.state == state_listen ? " listens;" : ";");
    });
    return all;
  };
  CHECK(sockets_in("tcp6",
                   "  sl  local_address remote_address st\n"
                   "0: 00000000000000000000000001000000:A028 00000000000000000000000001000000:0CEA 01 "
                   "0:0 0:0 0 0 0 71 1\n") == "71 [::1]:41000 to [::1]:3306;");
  CHECK(sockets_in("udp", "0: 00000000:0035 00000000:0000 07 0:0 0:0 0 0 0 72 2\n") == "72 0.0.0.0:53;");
  CHECK(sockets_in("unix", "0: 2 0 10000 0001 01 73 /run/my db.sock\n0: 3 0 0 0001 03 74\n") ==
        "73 /run/my db.sock listens;74 ;");
}

TEST_CASE("the scheduler's record is read whatever the thread is called") {
  const Sched sched =
      parse_sched(
          "\nse.exec_start: (7, #threads: 1)\n-----\nse.exec_start           :   720648.250000\n"
          "nr_voluntary_switches   :   3\nse.avg.util_avg         :   512\nse.avg.last_update_time :  "
          "720648000000\n")
          .value();
  CHECK(sched.last_ran_seconds == doctest::Approx(720.64825));
  CHECK(sched.voluntary_switches == 3);
  CHECK(sched.utilization == 0.5);
  CHECK(sched.averaged_seconds == doctest::Approx(720.648));
  CHECK_FALSE(parse_sched(""));
}

TEST_CASE("of a process's timers, only those count that send a signal while it stands still") {
  const auto timer = [](const std::string& signal, const std::string& notify, const std::string& clock) {
    return "ID: 0\nsignal: " + signal + "/0000000000000000\nnotify: " + notify + "/pid.7\nClockID: " + clock +
           '\n';
  };
  CHECK(parse_timer_signals(timer("14", "signal", "1") + timer("27", "signal", "-6") +
                            timer("10", "none", "0") + timer("64", "signal", "0")) == 0x8000000000002000);
}

TEST_CASE("only the file locks that are held count, and only where they overlap") {
  const auto locks = parse_file_locks(
      "1: POSIX  ADVISORY  READ 812 fe:00:1234 10 19\n1: -> POSIX  ADVISORY  WRITE 813 fe:00:1234 0 EOF\n"
      "lock:\t2: OFDLCK ADVISORY  WRITE -1 fe:00:99 0 EOF\n");
  REQUIRE(locks.size() == 2);
  CHECK(locks[0].taken_by == 812);
  CHECK(locks[0].inode == 1234);
  CHECK(locks[0].device == parse_device("254:0", 10));
  CHECK(locks[0].device != parse_device("254:1", 10));
  CHECK(locks[1].taken_by == 0);
  CHECK(stands_in_the_way(locks[0].lock, {.exclusive = true, .first = 19}));
  CHECK_FALSE(stands_in_the_way(locks[0].lock, {.exclusive = true, .first = 20}));
  CHECK_FALSE(stands_in_the_way(locks[0].lock, {.exclusive = false}));
  CHECK_FALSE(stands_in_the_way(locks[1].lock, {.is_flock = true, .exclusive = true}));
}

}  // namespace
}  // namespace threadvitals::proc
