#!/usr/bin/env bash
# Builds the programs that hang and wait for glibc 2.28, with conda-forge's compiler, into FOLDER/bin. They run on
# that glibc, which is put into FOLDER/lib without its symbol tables, and on any later one.
#   old_glibc.sh FOLDER
set -euo pipefail
tests=$(realpath "$(dirname "$0")/..")
folder=$(realpath -m "$1")
toolchain=$folder/toolchain

if [[ ! -e $folder/lib ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba to fetch glibc 2.28 with, so the tests on it will be skipped."
    exit 0
  fi
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$toolchain" --override-channels --channel conda-forge \
    sysroot_linux-64=2.28 gxx_impl_linux-64=12
  mkdir "$folder"/{bin,stripped}
  for library in ld-linux-x86-64.so.2 libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0; do
    strip --no-merge-notes -o "$folder/stripped/$library" "$toolchain/x86_64-conda-linux-gnu/sysroot/lib64/$library"
  done
  mv "$folder/stripped" "$folder/lib"
fi

compile() {
  "$toolchain/bin/x86_64-conda-linux-gnu-g++" -std=c++20 -O2 -pthread -static-libstdc++ -static-libgcc "$@" -ldl
}
# The pools need glibc 2.30.
compile -DWITHOUT_POOLS -o "$folder/bin/hangs" "$tests"/system/targets/hangs/{main,processes,threads}.cpp
compile -o "$folder/bin/waits" "$tests/observer/targets/wait_kinds.cpp"
