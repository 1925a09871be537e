#!/usr/bin/env bash
# scripts/setup removes nothing, and the project builds, where libc++-dev is installed. On Debian 12 that package
# conflicts with libunwind-dev. The packages are changed in an overlay of this machine, which only this test sees.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"
require_root

mkdir layers root source
cp --archive "$source_dir"/{CMakeLists.txt,LICENSE,README.md,agent,cmake,dashboards,deploy,docs,examples,lib,scripts} source

cat >source/check <<'CHECK'
set -euo pipefail
cd /mnt
export DEBIAN_FRONTEND=noninteractive
installed() { dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' | grep ^installed | sort; }

apt-get -qq update || true
apt-get -qq remove --yes libunwind-dev >/dev/null
apt-get -qq install --yes --no-remove --no-install-recommends libc++-dev >/dev/null
installed >before
scripts/setup
scripts/setup
removed=$(comm -23 before <(installed))
[[ -z $removed ]] || { echo "scripts/setup removed: $removed" && exit 1; }

cmake -B build/quick -DBUILD_TESTING=OFF "$@" >/dev/null
cmake --build build/quick --target lib/src/observer/unwind/CMakeFiles/threadvitals_unwind.dir/Unity/unity_0_cxx.cxx.o

# Any other conflict stops the script.
mkdir -p rival/DEBIAN
printf '%s\n' 'Package: rival' 'Version: 1' 'Architecture: all' 'Maintainer: nobody' 'Description: a rival' \
  'Conflicts: libprotozero-dev' >rival/DEBIAN/control
dpkg-deb --build rival >/dev/null
dpkg --remove libprotozero-dev >/dev/null
dpkg --install rival.deb >/dev/null
installed >before
if scripts/setup 2>&1; then echo "scripts/setup passed over a conflict" && exit 1; fi
installed | diff before -
CHECK

# shellcheck disable=SC2016
expect "was not allowed to remove anything" unshare --mount --pid --fork --kill-child bash -euc '
  mount --types tmpfs tmpfs layers
  mkdir layers/{upper,work}
  mount --types overlay --options lowerdir=/,upperdir=layers/upper,workdir=layers/work overlay root
  mount --rbind /dev root/dev
  mount --types proc proc root/proc
  mount --bind source root/mnt
  chroot root env TMPDIR=/tmp bash /mnt/check "$@"' bash "${quick_build[@]}"
