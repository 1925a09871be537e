#!/usr/bin/env bash
# The tarball's agent runs in a root that holds nothing else, and takes no library from a system that has others.
#   tarball.sh BUILD_FOLDER
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"
require_root

# A list of library folders could not hold this name.
prefix='/opt/thread vitals:1'
agent=$prefix/bin/threadvitals
cpack --config "$1/CPackConfig.cmake" -G TGZ -B .
mkdir -p "root$prefix" root/proc
tar --extract --file threadvitals-*.tar.gz --directory "root$prefix" --strip-components=1
check_contents "root$prefix"
check_licences "root$prefix"

# As in a sidecar container, the processes that it looks at have another root.
in_root=(unshare --mount --root=root --mount-proc)
sleep 1h &
sleeper=$!
until [[ $(<"/proc/$sleeper/stat") == *"(sleep) S"* ]]; do sleep 0.05; done

expect clock_nanosleep "${in_root[@]}" "$agent" dump --format folded $sleeper
build_sleeper sleeper
printf '#!/bin/bash\nexec %s "$@"\n' "${in_root[*]} ${agent@Q}" | install /dev/stdin agent-in-root
expect sleeper.c: ./sleeper ./agent-in-root
expect threadvitals "${in_root[@]}" "$agent" run --web.listen-address=127.0.0.1:0 --dump.directory=/dumps -- \
  "$agent" --version

# From here on the root is of a system whose libraries would not do.
for folder in lib lib64 usr/lib "usr/lib/$(cc -print-multiarch)"; do
  mkdir -p "root/$folder"
  for library in "root$prefix"/lib/threadvitals/*; do echo "not a library" >"root/$folder/${library##*/}"; done
done
mkdir root/etc
echo "oncall:x:4100:4100::/:/bin/sh" >root/etc/passwd
ln -s "$agent" root/threadvitals

# TLS and a password make it use OpenSSL, yaml-cpp and libcrypt too.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout root/server.key -out root/server.crt \
  -subj /CN=test -addext subjectAltName=IP:127.0.0.1 2>/dev/null
cat >root/web.yml <<'YAML'
tls_server_config: {cert_file: server.crt, key_file: server.key}
basic_auth_users: {prometheus: "$2b$04$rT5yDHEK6I2q4a.dnFhQHehnc/QIfkHClkp8bQuJ/nosjulSthgZ2"}
YAML
coproc {
  exec "${in_root[@]}" /threadvitals serve $sleeper --web.allow-user=oncall \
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
name=$(<"/proc/$COPROC_PID/comm")
[[ $name == threadvitals ]] || fail "the agent's process is named $name"
server=$COPROC_PID
kill "$server"
wait "$server"

# The command of `run` gets the environment as it was, and the agent loads none of the libraries that it names.
mkdir foreign
cc -shared -x c -o foreign/preloaded.so - <<'C'
#include <unistd.h>
__attribute__((constructor)) static void announce(void) { write(1, "preloaded\n", 10); }
C
echo "not a library" >foreign/libstdc++.so.6
environment=(env --ignore-environment LD_PRELOAD="$scratch/foreign/preloaded.so" A=1 LD_LIBRARY_PATH="$scratch/foreign")
diff <("${environment[@]}" /usr/bin/env) \
  <("${environment[@]}" "root$agent" run --web.listen-address=127.0.0.1:0 --dump.directory=dumps -- /usr/bin/env)

cp "root$agent" alone
if complaint=$(./alone --version 2>&1); then fail "the launcher ran by itself"; fi
[[ $complaint == *"Keep the tarball's bin, lib and libexec folders together"* ]] || fail "by itself it says: $complaint"

# A program that links its libraries gets the system's dependencies, and none of the agent's copies.
cp --archive "root$prefix" linked
readme_block cmake | write_project app
cmake -GNinja -S app -B app/build -DCMAKE_PREFIX_PATH="$scratch/linked"
cmake --build app/build
check_example app/build/app
[[ $(ldd app/build/app) != *linked/lib/threadvitals/* ]] || fail "the example uses the copies: $(ldd app/build/app)"
