#!/usr/bin/env bash
# Core's own tests pass on aarch64: cross-compiled, under qemu-user.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"

cmake -S "$source_dir" -B core "${quick_build[@]}" -DTHREADVITALS_CORE_ONLY=ON \
  --toolchain "$source_dir/cmake/aarch64-linux-gnu.cmake"
cmake --build core --parallel 2
expect AArch64 readelf --file-header core/lib/libthreadvitals_core.so
ctest --test-dir core --output-on-failure --no-tests=error
