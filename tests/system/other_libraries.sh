#!/usr/bin/env bash
# Builds the programs that hang on other libraries' locks, into FOLDER. The libraries are unpacked, because
# Debian 12 cannot install libc++-dev beside libunwind-dev.
#   other_libraries.sh FOLDER
set -euo pipefail
project=$(realpath "$(dirname "$0")/../..")
sources=$project/tests/system/targets/hangs
root=$project/build/servers/root/usr
mkdir -p "$1"
cd "$1"

release=$(clang++ -dumpversion | cut -d. -f1)
"$project/scripts/unpack" "libc++-$release-dev" "libc++abi-$release-dev" librust-parking-lot-dev
llvm=$root/lib/llvm-$release
clang++ -std=c++20 -O2 -pthread -stdlib=libc++ -nostdinc++ -isystem "$llvm/include/c++/v1" -DWITHOUT_POOLS \
  -L "$llvm/lib" "-Wl,-rpath,$llvm/lib" -o hangs_libcxx "$sources"/{main,processes,threads}.cpp

# Without cargo, which would want every crate that these can ever use.
crates=()
crate() {
  local folders=("$root/share/cargo/registry/$1"-[0-9]*) name=${1//-/_}
  local edition
  edition=$(sed -n 's/^edition = "\(.*\)"/\1/p' "${folders[0]}/Cargo.toml")
  rustc -O --cap-lints allow --crate-type rlib --crate-name "$name" --edition "${edition:-2015}" -L . "${crates[@]}" \
    "${@:2}" "${folders[0]}/src/lib.rs"
  crates+=(--extern "$name=lib$name.rlib")
}
crate cfg-if
crate libc --cfg libc_priv_mod_use --cfg libc_union --cfg libc_const_size_of --cfg libc_align --cfg libc_core_cvoid
crate smallvec
crate scopeguard
crate lock_api --cfg has_const_fn_trait_bound
crate parking_lot_core
crate parking_lot
rustc -O --edition 2021 -L . "${crates[@]}" -o depot "$sources/depot.rs"
