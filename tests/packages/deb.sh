#!/usr/bin/env bash
# The .deb, installed in a clean root of this machine's Debian, dumps a process and builds the README's example.
#   deb.sh BUILD_FOLDER
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"
require_root

cpack --config "$1/CPackConfig.cmake" -G DEB -B .
# It has no script that could enable or start the service.
dpkg-deb --control threadvitals_*.deb control
if grep --extended-regexp 'systemctl|systemd-|invoke-rc' control/*{inst,rm}; then fail "a script touches the service"; fi

# shellcheck source=/dev/null
release=$(source /etc/os-release && echo "$VERSION_CODENAME")
"$source_dir/scripts/debian-root" "$release"
cp --archive "$source_dir/build/roots/$release" root
enter_root

apt_get() {
  "${in_root[@]}" env DEBIAN_FRONTEND=noninteractive LC_ALL=C apt-get -qq --no-install-recommends "$@" >apt.log 2>&1 ||
    fail "$(tail apt.log)"
}

# The agent has only what the package asks for: the compiler comes later.
cp threadvitals_*.deb root/threadvitals.deb
apt_get update
apt_get install /threadvitals.deb
check_contents root/usr
[[ -z $(find root/etc -name '*threadvitals*.service') ]] || fail "the service is enabled"
expect clock_nanosleep "${in_root[@]}" threadvitals dump --format folded 1
build_sleeper root/sleeper
expect sleeper.c: "${in_root[@]}" /sleeper /usr/bin/threadvitals
"${in_root[@]}" threadvitals run --web.listen-address=127.0.0.1:0 --dump.directory=/dumps -- true

apt_get install g++ cmake make
readme_block cmake | write_project root/app
"${in_root[@]}" env --ignore-environment PATH=/usr/bin sh -c 'cmake -S /app -B /app/build && cmake --build /app/build'
check_example "${in_root[@]}" /app/build/app

apt_get purge threadvitals
leftovers=$(find root/usr root/etc -name '*threadvitals*')
[[ -z $leftovers ]] || fail "purging it leaves: $leftovers"
