#!/usr/bin/env bash
# The tarball's agent runs in a root that has only glibc.
#   tarball.sh BUILD_FOLDER
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"
require_root

cpack --config "$1/CPackConfig.cmake" -G TGZ -B .
mkdir -p root/{opt/threadvitals,proc}
tar --extract --file threadvitals-*.tar.gz --directory root/opt/threadvitals --strip-components=1
check_contents root/opt/threadvitals
for library in root/opt/threadvitals/lib*/threadvitals/*; do
  expect "${library##*/}: " cat root/opt/threadvitals/share/doc/threadvitals/bundled/SOURCES
done

# glibc, and a program to look at.
dpkg-query --listfiles "libc6:$(dpkg --print-architecture)" | grep --extended-regexp '/(ld-linux[^/]*|lib[^/]*)\.so\.[0-9]+$' |
  xargs cp --parents --dereference --target-directory=root
cp --parents /bin/sleep root
enter_root
agent=/opt/threadvitals/bin/threadvitals

expect clock_nanosleep "${in_root[@]}" $agent dump --format folded 1
build_sleeper root/sleeper
expect sleeper.c: "${in_root[@]}" /sleeper $agent

# TLS and a password make it use OpenSSL, yaml-cpp and libcrypt too.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout root/server.key -out root/server.crt \
  -subj /CN=test -addext subjectAltName=IP:127.0.0.1 2>/dev/null
cat >root/web.yml <<'YAML'
tls_server_config: {cert_file: server.crt, key_file: server.key}
basic_auth_users: {prometheus: "$2b$04$rT5yDHEK6I2q4a.dnFhQHehnc/QIfkHClkp8bQuJ/nosjulSthgZ2"}
YAML
coproc {
  exec "${in_root[@]}" $agent serve 1 \
    --web.listen-address=127.0.0.1:0 --web.config.file=/web.yml --dump.directory=/dumps 2>&1
}
log=
until [[ $log =~ https://127.0.0.1:[0-9]+ ]]; do
  read -r -t 120 line <&"${COPROC[0]}" || fail "the agent did not serve: $log"
  log+=$line$'\n'
done
url=${BASH_REMATCH[0]}
client=(get --cacert root/server.crt --user prometheus:secret)
expect 'threadvitals_up{process="sleep"} 1' "${client[@]}" "$url/metrics"
expect clock_nanosleep "${client[@]}" --compressed "$url/threaddump?format=folded"
expect "<title>threadvitals</title>" "${client[@]}" "$url/"
