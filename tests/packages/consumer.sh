# shellcheck shell=bash
# What the scripts here share. Each starts in an empty folder, which is removed at its end.
set -Eeuo pipefail

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp --directory --tmpdir threadvitals-test-XXXXXX)
cd "$scratch"

clean_up() {
  local job
  for job in $(jobs -pr); do { kill -KILL "$job" && wait "$job"; } || true; done 2>/dev/null
  rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

# Unoptimised, and one object for each target: the least CPU time for a build from nothing.
# shellcheck disable=SC2034
quick_build=(-GNinja -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
  -DTHREADVITALS_WERROR=ON)

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Skips the test if it may not mount and chroot. CI may not skip.
require_root() {
  ((EUID == 0)) && unshare --mount --pid --fork --mount-proc true && return
  [[ ${CI:-} != true ]] || fail "this test needs root, with mount and PID namespaces"
  echo "skipped: this test needs root, with mount and PID namespaces"
  exit 77
}

# expect TEXT COMMAND...: the command succeeds, and prints the text.
expect() {
  local output
  output=$("${@:2}") || fail "${*:2} exited with $?: $output"
  [[ $output == *"$1"* ]] || fail "${*:2} did not print '$1', but: $output"
}

get() {
  curl --disable --noproxy '*' --silent --show-error --fail --max-time 100 "$@"
}

# readme_block LANGUAGE: the README's first block of code in that language.
readme_block() {
  awk -v fence="\`\`\`$1" '$0 == fence { inside = 1; next } inside && /^```/ { exit } inside' "$source_dir/README.md"
}

# write_project FOLDER: the README's example, with the CMake lines on standard input.
write_project() {
  mkdir -p "$1"
  readme_block cpp >"$1/main.cpp"
  printf '%s\n' "cmake_minimum_required(VERSION 3.22)" "project(app CXX)" "add_executable(app main.cpp)" "$(cat)" \
    >"$1/CMakeLists.txt"
}

# check_example COMMAND...: it runs the README's example, which does what the README says.
check_example() {
  local answer invitation
  coproc { exec env THREADVITALS_LISTEN=127.0.0.1:0 THREADVITALS_DUMP_DIRECTORY="$scratch/dumps" "$@"; }
  local pid=$COPROC_PID
  read -r -t 120 answer <&"${COPROC[0]}"
  read -r -t 120 invitation <&"${COPROC[0]}"
  [[ $answer == 42 ]] || fail "the example printed '$answer'"
  local url=${invitation##* }
  expect 'threadvitals_pool_tasks_completed_total{process="app",pool="orders"} 1' get "$url/metrics"
  expect orders-1 get "$url/threaddump?all=true"
  echo >&"${COPROC[1]}"
  wait "$pid"
}

# build_sleeper FILE: `FILE AGENT` has that agent dump, with lines, a child that waits in sleeper.c. That shows
# that the agent finds its helper program, and the helper its libraries.
build_sleeper() {
  cat >sleeper.c <<'C'
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>
int main(int argc, char** argv) {
  int ready[2];
  if (pipe(ready) != 0) return 1;
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ready[1]);
    for (;;) pause();
  }
  char id[16];
  close(ready[1]);
  if (argc != 2 || read(ready[0], id, 1) != 0) return 1;
  snprintf(id, sizeof id, "%d", child);
  return execl(argv[1], argv[1], "dump", "--all", "--lines", "--thorough", id, NULL);
}
C
  ${CC:-cc} -g sleeper.c -o "$1"
}

# check_contents PREFIX: it holds what is not code.
check_contents() {
  local file
  for file in "$source_dir"/dashboards/*.json; do cmp "$file" "$1/share/threadvitals/dashboards/${file##*/}"; done
  for file in "$source_dir"/deploy/systemd/*.service; do cmp "$file" "$1/lib/systemd/system/${file##*/}"; done
  cmp "$source_dir/deploy/prometheus/alerts.yml" "$1/share/threadvitals/prometheus/alerts.yml"
  cmp "$source_dir/LICENSE" "$1/share/doc/threadvitals/LICENSE"
  zcmp "$source_dir/docs/threadvitals.1" "$1"/share/man/man1/threadvitals.1*
}

# Starts /bin/sleep in ./root, as process 1 of a PID namespace with a /proc of its own. A command that begins
# with "${in_root[@]}" then runs beside it. All of them end with the test.
enter_root() {
  unshare --pid --fork --kill-child --root=root --mount-proc /bin/sleep 1h &
  local first=
  until [[ $first && $(<"/proc/$first/stat") == *"(sleep) S"* ]]; do
    sleep 0.05
    first=$(tr -d ' ' <"/proc/$!/task/$!/children")
  done
  # shellcheck disable=SC2034
  in_root=(nsenter --target "$first" --pid --mount --root --wd)
}

# check_licences PREFIX: an unpacked tarball names the source of each library in it, and has the licences.
check_licences() {
  local library file folder=$1/share/doc/threadvitals/bundled
  for library in "$1"/lib/threadvitals/*; do expect "${library##*/}: Debian source package " cat "$folder/SOURCES"; done
  expect "libc.so.6: Debian source package glibc 2." cat "$folder/SOURCES"
  for file in libc6.copyright libstdc++6.copyright libspdlog-dev.copyright LGPL-2.1 launcher/launcher.c; do
    [[ -s $folder/$file ]] || fail "the tarball lacks $file"
  done
}
