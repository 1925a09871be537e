#!/usr/bin/env bash
# Core's own tests pass on aarch64: cross-compiled, under qemu-user.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"

cmake -S "$source_dir" -B core "${quick_build[@]}" -DTHREADVITALS_CORE_ONLY=ON \
  --toolchain "$source_dir/cmake/aarch64-linux-gnu.cmake"
cmake --build core --parallel 2
expect AArch64 readelf --file-header core/lib/libthreadvitals_core.so
ctest --test-dir core --output-on-failure --no-tests=error --exclude-regex '^(pool|group)$'

# Cases that repeat a race or fill memory take minutes here, and qemu keeps the host's memory order anyway.
by_volume='each accepted task runs exactly once*,an eager pool grows before*,a worker is free before*,a million keys*'
for name in pool group; do
  qemu-aarch64 -L /usr/aarch64-linux-gnu "core/bin/${name}_test" --test-case-exclude="$by_volume"
done
