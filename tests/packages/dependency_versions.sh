#!/usr/bin/env bash
# A dependency is found as its makers install it, and one that is too old is refused by name.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"

# The system's pkg-config files, less cpp-httplib's.
mkdir pkgconfig
IFS=: read -ra folders < <(pkg-config --variable=pc_path pkg-config)
for folder in "${folders[@]}"; do
  [[ ! -d $folder ]] || find "$folder" -name '*.pc' ! -name cpp-httplib.pc -exec cp --no-clobber -t pkgconfig {} +
done
export PKG_CONFIG_LIBDIR=$scratch/pkgconfig

# cmake_package NAME VERSION TARGET
cmake_package() {
  mkdir -p "packages/$1"
  echo "add_library($3 INTERFACE IMPORTED)" >"packages/$1/$1Config.cmake"
  echo "set(PACKAGE_VERSION $2)" >"packages/$1/$1ConfigVersion.cmake"
}

# pkg_config_package NAME VERSION
pkg_config_package() {
  printf 'Name: %s\nDescription: old\nVersion: %s\n' "$1" "$2" >"pkgconfig/$1.pc"
}

configure() {
  cmake -GNinja -S "$source_dir" -B build -DBUILD_TESTING=OFF -DCMAKE_PREFIX_PATH="$scratch/packages" \
    -U '*_DIR' -U '*pkg_config*' 2>&1
}

# refused PATTERN
refused() {
  local output
  if output=$(configure); then fail "configuring did not refuse with '$1'"; fi
  grep --quiet --extended-regexp "$1" <<<"$output" || fail "configuring did not print '$1', but: $output"
}

cmake_package httplib 0.20.1 httplib::httplib
expect "Generating done" configure

cmake_package httplib 0.10.3 httplib::httplib
refused "needs cpp-httplib 0.11 or later, but found version '0.10.3'"
pkg_config_package cpp-httplib 0.9.9
refused "needs cpp-httplib 0.11 or later, but found version '0.9.9'"
pkg_config_package openssl 1.1.1
refused "openssl ?>= ?3"
cmake_package fmt 8.1.1 fmt::fmt
refused "needs fmt 9 or later, but found version '8.1.1'"
