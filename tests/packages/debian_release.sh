#!/usr/bin/env bash
# The README's two commands work in a minimal root of another Debian release.
#   debian_release.sh RELEASE build|test     `build` does ahead of time what the commands would begin with
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"
require_root

# Unoptimised, which takes half the time to build.
in_release=("$source_dir/scripts/debian-root" "$1" env THREADVITALS_OPTIMISATION=-O0)
if [[ $2 == build ]]; then
  "${in_release[@]}" sh -ec 'scripts/setup tests; cmake --preset release; nice cmake --build build/release --parallel 2'
else
  expect "VERSION_CODENAME=$1" "${in_release[@]}" cat /etc/os-release
  "${in_release[@]}" scripts/test
  expect exhaustion "${in_release[@]}" scripts/demo
fi
