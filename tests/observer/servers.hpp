#pragma once

#include "observer/staged.hpp"
#include "support/scratch_folder.hpp"

// Debian's own builds of servers, listening only on sockets in a scratch folder.

namespace threadvitals::test {

inline const std::string servers = THREADVITALS_SOURCE_DIR "/build/servers";

inline std::string unpacked(const std::string& package, const std::string& program) {
  const Outcome outcome = run({THREADVITALS_SOURCE_DIR "/scripts/unpack", package});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return servers + "/bin/" + program;
}

struct MariaDb {
  std::string thread_handling = "one-thread-per-connection";
  ScratchFolder folder;
  std::filesystem::path socket = folder.path() / "socket";
  Child process{{unpacked("mariadb-server-core", "mariadbd"), "--no-defaults", "--user=root",
                 "--basedir=" + servers + "/root/usr", "--datadir=" + folder.path().string(),
                 "--socket=" + socket.string(), "--skip-networking", "--skip-grant-tables",
                 "--innodb-log-file-size=8M", "--innodb-buffer-pool-size=16M",
                 "--innodb-flush-log-at-trx-commit=0", "--thread-handling=" + thread_handling,
                 "--thread-pool-size=1", "--thread-pool-max-threads=4"}};
};

}  // namespace threadvitals::test
