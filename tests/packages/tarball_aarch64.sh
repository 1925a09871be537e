#!/usr/bin/env bash
# The aarch64 tarball's agent runs on an Arm kernel, in a root whose only other program is a static busybox.
# tests/kernels/aarch64/build.sh has built it.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"
source "$source_dir/tests/kernels/guest.sh"

cpack --config "$source_dir/build/aarch64/CPackConfig.cmake" -G TGZ -B .
guest_create arm64
guest_options=(-smp 1)
mkdir "$guest_root/opt"
tar --extract --file threadvitals-*-aarch64.tar.gz --directory "$guest_root/opt" --strip-components=1
check_contents "$guest_root/opt"
check_licences "$guest_root/opt"
CC="aarch64-linux-gnu-gcc -static" build_sleeper "$guest_root/sleeper"

guest_run mitigations=off <<'SCRIPT'
/sleeper /opt/bin/threadvitals | tee /tmp/dump
grep sleeper.c: /tmp/dump
/opt/bin/threadvitals run --dump.directory=/tmp -- sh -ec '
  grep -x threadvitals /proc/$PPID/comm
  until wget -q -O /tmp/metrics http://127.0.0.1:10075/metrics && grep "^threadvitals_up.* 1" /tmp/metrics; do sleep 1; done'
SCRIPT
