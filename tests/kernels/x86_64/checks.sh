# Runs as root in the guest that boot.sh makes, under busybox's sh. It holds the table of permissions in
# docs/agent.md, the shipped unit, --host and a pod of podman's to a real kernel.
# shellcheck shell=dash
# shellcheck disable=SC2086 # The prefixes are meant to be split into words.
failures=0
cd /tmp || exit

# Prefixes for a command. Each execs it, so that a job's id is the command's own.
app="/usr/bin/setpriv --reuid=app --regid=app --clear-groups"
deploy="/usr/bin/setpriv --reuid=deploy --regid=deploy --clear-groups"
with() { echo "--inh-caps=$1 --ambient-caps=$1"; }
reading=$(with +sys_ptrace,+dac_read_search)

# expect WHAT PATTERN COMMAND...: the output must match, or must not if the pattern begins with "!".
expect() {
  local what="$1" pattern="$2" wanted=0
  shift 2
  case $pattern in '!'*) wanted=1 pattern=${pattern#!} ;; esac
  "$@" >output 2>&1
  grep -qE -- "$pattern" output
  if [ $? = $wanted ]; then
    echo "ok: $what"
  else
    echo "FAILED: $what: $pattern" && head -n 60 output
    failures=$((failures + 1))
  fi
}

# eventually PATTERN COMMAND...: prints the first output that matches, or the last one.
eventually() {
  local pattern="$1" deadline=$(($(date +%s) + 120))
  shift
  while [ "$(date +%s)" -lt $deadline ]; do
    "$@" >attempt 2>&1
    grep -qE -- "$pattern" attempt && break
    sleep 1
  done
  cat attempt
}

comes() { expect "$1" "$2" eventually "$2" get "$3"; }
get() { wget -q -O - "http://127.0.0.1:10075$1"; }

# start COMMAND...: sets $pid.
start() {
  : >started
  "$@" >started 2>&1 &
  pid=$!
  eventually 'ready|serving' cat started >/dev/null
}

stop() { kill "$@" && wait "$@" 2>/dev/null; }
yama() { echo "$1" >/proc/sys/kernel/yama/ptrace_scope && scope="Yama at $1"; }

# dumps WHO PREFIX PID PATTERN
dumps() {
  expect "$scope, $1" "$4" $2 threadvitals dump "$3"
}

# serves WHO PREFIX PID POOLS_READABLE STACKS_READABLE
serves() {
  start $2 threadvitals serve --dump.max=0 "$3"
  comes "$scope, $1: threads" 'threadvitals_threads\{process="guarded"' /metrics
  comes "$scope, $1: stacks" "threadvitals_stacks_readable.* $5\$" /metrics
  if [ "$4" = 1 ]; then
    comes "$scope, $1: pools" 'pool="orders"' /metrics
  else
    expect "$scope, $1: no pools" '!pool="orders"' get /metrics
  fi
  stop $pid
}

found='deadlock: .*g_(till|wallet)'
start $app guarded && plain=$pid
start $app guarded allow && by_call=$pid
start env THREADVITALS_ALLOW_AGENT=1 $app guarded && by_variable=$pid
start guarded setuid && changed=$pid
for target in $plain $by_call $by_variable $changed; do
  eventually "$found" threadvitals dump "$target" >/dev/null
done

yama 0
dumps "the same user" "$app" $plain "$found"

for level in 1 2; do
  yama $level
  refused="permission denied. Yama .*ptrace_scope is $level"
  if [ $level = 1 ]; then if_allowed=$found readable=1; else if_allowed=$refused readable=0; fi
  dumps "the same user" "$app" $plain "$refused"
  dumps "allow_agent()" "$app" $by_call "$if_allowed"
  dumps "THREADVITALS_ALLOW_AGENT" "$app" $by_variable "$if_allowed"
  dumps "CAP_SYS_PTRACE" "$app $(with +sys_ptrace)" $plain "$found"
  dumps "root" "" $plain "$found"
  dumps "another user" "$deploy" $by_call "It runs as app and you are deploy. Run as root"
  dumps "another user with both capabilities" "$deploy $reading" $plain "$found"
  dumps "after setuid" "$app" $changed "It changed its user"
  dumps "after setuid, with both capabilities" "$app $reading" $changed "$found"
  expect "$scope, the process itself" "$found" $app guarded dump
  expect "$scope, itself after setuid" 'Call prctl\(PR_SET_DUMPABLE' guarded setuid dump
  expect "$scope, itself once dumpable" "$found" guarded setuid dumpable dump
  start $app threadvitals run --dump.max=0 -- guarded
  comes "$scope, run" "threadvitals_stacks_readable.* $readable\$" /metrics
  comes "$scope, run: its dump" "$if_allowed" /threaddump
  stop $pid
  serves "serve as the same user" "$app" $plain 1 0
done
serves "serve as another user" "$deploy" $plain 0 0
dumps "another user with only CAP_SYS_PTRACE" "$deploy $(with +sys_ptrace)" $plain "Add CAP_DAC_READ_SEARCH"
stop $by_call $by_variable $changed

# Only perf can take the stack of a thread that is busy with system calls.
yama 1
expect "Debian's perf_event_paranoid" '^3$' cat /proc/sys/kernel/perf_event_paranoid
start $app guarded allow compute
scope="perf_event_paranoid at 3"
expect "$scope, a computing thread" ' compute' eventually ' compute' $app threadvitals dump $pid
stop $pid
start $app guarded allow call
left_alone='might cut a system call short'
dumps "the same user" "$app" $pid "$left_alone"
dumps "CAP_PERFMON" "$app $(with +perfmon)" $pid "$left_alone"
expect "$scope, root" call_the_kernel eventually call_the_kernel threadvitals dump $pid
echo 2 >/proc/sys/kernel/perf_event_paranoid
expect "perf_event_paranoid at 2" call_the_kernel eventually call_the_kernel $app threadvitals dump $pid
echo 3 >/proc/sys/kernel/perf_event_paranoid
stop $pid

yama 2
for level in 1 2; do
  mount -o remount,hidepid=$level /proc
  scope="hidepid=$level"
  dumps "another user" "$deploy" $plain "exists, but /proc is mounted with hidepid=$level"
  dumps "by name" "$deploy" --name=guarded "hidden: /proc is mounted with hidepid=$level"
  dumps "both capabilities" "$deploy $reading" --name=guarded "$found"
done

# The unit, still with Yama at 2 and hidepid=2.
expect "the unit starts" '!.' systemctl start threadvitals
comes "it reads another user's pools" 'pool="orders"' /metrics
comes "it reads the stacks" "$found" /threaddump
comes "it finds the deadlock unasked" '"kind":"deadlock"' /incidents
expect "it stores the incident" 'json$' eventually 'json$' find /var/lib/threadvitals/ -type f
incident=$(find /var/lib/threadvitals/ -name '*.json' | head -n 1)
expect "the incident opens" "$found" threadvitals show "$incident"
comes "its helper reads lines" 'transfer.*guarded.cpp:[0-9]+' '/threaddump?lines=true'
expect "a user gets the dumps of their own process" "$found" $app wget -q -O - http://127.0.0.1:10075/threaddump
expect "and not another's" 403 $deploy wget -q -O - http://127.0.0.1:10075/threaddump
expect "it is not root" '^Uid:.6[0-9]{4}' cat "/proc/$(systemctl show --value -p MainPID threadvitals)/status"
expect "its log is in the journal" deadlock eventually deadlock journalctl --no-pager -u threadvitals
expect "nothing was refused to it" '!not permitted|denied|[Cc]annot' journalctl --no-pager -u threadvitals
systemctl stop threadvitals
expect "it stops cleanly" '^success$' systemctl show --value -p Result threadvitals
echo 'ARGS="--name guarded --web.listen-address=:10075"' >/etc/default/threadvitals
expect "it starts with other arguments" '!.' systemctl start threadvitals
comes "it still has the incident" "$(basename "$incident" .json)" /incidents
systemctl stop threadvitals

# The unit with --host.
echo 'ARGS="--host --exclude idle@left-out"' >/etc/default/threadvitals
systemctl start idle@b shop@b idle@left-out idle@a threadvitals
comes "--host names a service after its unit" 'process_info\{process="idle@a",unit="idle@a.service"\} 1' /metrics
comes "it finds the deadlock in one" '"process":"shop@b"' '/incidents?process=shop@b'
expect "it leaves out what is excluded" '!left-out' get /metrics
expect "a user gets their own service's dump" "$found" $app wget -q -O - 'http://127.0.0.1:10075/threaddump?process=shop@b'
expect "and no other" 403 $app wget -q -O - 'http://127.0.0.1:10075/threaddump?process=idle@a'
expect "dump --host names it" 'deadlock: In shop@b \(pid' threadvitals dump --host
systemctl stop idle@a idle@b shop@b
systemctl restart threadvitals
systemctl start idle@a
systemctl start idle@b
for name in idle@a idle@b; do
  comes "$name has its name again" "\"name\":\"$name\",\"pid\":$(systemctl show --value -p MainPID $name)," /page/status
done

# A pod whose containers share their PID namespace, as the sidecar's manifest has it.
yama 1
mkdir -p /box/usr /box/etc && ln -s usr/bin usr/lib usr/lib64 /box
contain="--pod web --user 1000:1000 --cap-drop all --security-opt no-new-privileges --read-only -v /usr:/usr:ro"
# Under a cgroup that podman 4.3 makes for a pod without systemd, crun may create no device.
expect "podman makes a pod" '^[0-9a-f]{64}$' podman pod create --name web --share pid,net --share-parent=false --network none
expect "and starts a service in it" '^[0-9a-f]{64}$' podman run -d --name web-app $contain --rootfs /box guarded allow
comes "--host names the container" 'process_info\{process="web-app",container="web-app"\} 1' /metrics
comes "and finds its deadlock" 'deadlocked_threads\{process="web-app"\} 2' /metrics
expect "the pod's sandbox is no service" '!infra' get /metrics
podman run --rm $contain --rootfs /box sh -c 'grep Seccomp: /proc/self/status; threadvitals dump --name guarded' >sidecar 2>&1
expect "a sidecar is under seccomp" 'Seccomp:.2' cat sidecar
expect "and finds the deadlock too" "$found" cat sidecar
systemctl stop threadvitals

# This cannot be undone.
yama 3
dumps "root" "" $plain "Yama forbids tracing until the next boot"
expect "$scope, the process itself" "$found" $app guarded dump

[ $failures = 0 ]
