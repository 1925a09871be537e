#!/usr/bin/env bash
# Core's own tests pass on aarch64: cross-compiled, under qemu-user.
# tests/kernels/aarch64/build.sh has built them.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"

build=$source_dir/build/aarch64
expect AArch64 readelf --file-header "$build/lib/libthreadvitals_core.so"

# Cases that repeat a race or fill memory take minutes here, and qemu keeps the host's memory order anyway.
by_volume='each accepted task runs exactly once*,an eager pool grows before*,a worker is free before*,a million keys*'
by_volume+=',with every option at once*'
# qemu-user aborts when a forked child starts a thread beside others. This case runs on the Arm kernel.
forking='a forked child has a timer*'
# The host's kernel cannot start an Arm program.
starting='under mlockall*'
# This processor signs no addresses, which is very slow to emulate.
for name in ledger reporting options probe pool group; do
  qemu-aarch64 -cpu neoverse-n1 -L "$source_dir/build/fetched/arm64/sysroot" "$build/bin/${name}_test" \
    --test-case-exclude="$by_volume,$forking,$starting"
done
