#!/usr/bin/env bash
# Boots Debian's kernel and systemd with this build's agent and the shipped unit, and runs checks.sh there.
#   boot.sh BUILD_FOLDER
set -euo pipefail
build=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
project=$(realpath "$here/../../..")
# shellcheck source=tests/kernels/guest.sh
source "$here/../guest.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
guest_create amd64
systemd=$("$project/scripts/fetch" amd64 systemd systemd)
podman=$("$project/scripts/fetch" amd64 podman podman crun conmon catatonit golang-github-containers-common)
guest_library_roots+=("$systemd" "$podman")
guest_options=(-smp 1)

for file in "$systemd"/usr/{bin/{systemctl,journalctl},lib/systemd/systemd{,-journald,-executor},lib/*/systemd/lib*.so}; do
  [[ ! -e $file ]] || guest_add "$file" "${file#"$systemd"}"
done
units=$guest_root/usr/lib/systemd/system
mkdir -p "$units" "$guest_root"/{etc/default,home,root,var/{lib,log,tmp}}
cp -P "$systemd"/usr/lib/systemd/system/{*.target,systemd-journald{.service,.socket,-dev-log.socket}} "$units"
cp "$project/deploy/systemd/threadvitals.service" "$units"

# The server learns a client's user from modules that the kernel loads on demand.
(cd "$guest_system" && cp --parents usr/lib/modules/*/kernel/net/ipv4/{inet,tcp}_diag.ko* "$guest_root")
ln -s ../bin/busybox "$guest_root/sbin/modprobe"

for file in podman crun conmon catatonit; do guest_add "$podman/usr/bin/$file" "/usr/bin/$file"; done
install -D {"$podman","$guest_root"}/usr/share/containers/seccomp.json
install -D {"$podman","$guest_root"}/etc/containers/policy.json
# The guest has no D-Bus, and its root is the initramfs, from which nothing can pivot.
printf '%s\n' '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' 'no_pivot_root = true' \
  '[containers]' 'log_driver = "k8s-file"' >"$guest_root/etc/containers/containers.conf"
printf '%s\n' '[storage]' 'driver = "vfs"' 'runroot = "/run/containers"' 'graphroot = "/var/lib/containers"' \
  >"$guest_root/etc/containers/storage.conf"

guest_add "$(command -v setpriv)" /usr/bin/setpriv
guest_add "$build/bin/guarded" /usr/bin/guarded
# Their debug information would be most of the initramfs.
for file in "$build"/{bin/threadvitals,lib/{libthreadvitals*.so.*,threadvitals-*}}; do
  if [[ -L $file ]]; then
    cp -P "$file" "$guest_root/usr/lib"
  else
    strip --strip-debug -o stripped "$file"
    guest_add stripped "/usr${file#"$build"}"
  fi
done

printf '%s\n' root:x:0:0::/root:/bin/sh app:x:1000:1000::/tmp:/bin/sh deploy:x:1001:1001::/tmp:/bin/sh >"$guest_root/etc/passwd"
printf '%s\n' root:x:0: app:x:1000: deploy:x:1001: >"$guest_root/etc/group"
echo ID=debian >"$guest_root/etc/os-release"
echo 0123456789abcdef0123456789abcdef >"$guest_root/etc/machine-id"
cp "$here/checks.sh" "$guest_root/checks.sh"
printf '%s\n' '[Service]' User=app ExecStart=/usr/bin/guarded >"$units/shop@.service"
printf '%s\n' '[Service]' 'ExecStart=/bin/sleep 1d' >"$units/idle@.service"
cat >"$units/checks.service" <<'UNIT'
[Unit]
Wants=systemd-journald.service
[Service]
ExecStart=/bin/sh -c 'sh /checks.sh; echo "guest: exit status $$?"; busybox poweroff -f'
StandardOutput=tty
UNIT
cat >"$guest_root/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin 2>/dev/null
/bin/depmod
exec /usr/lib/systemd/systemd
INIT
chmod +x "$guest_root/init"
chmod -R a+rX "$guest_root"

# Emulation on a busy machine is slow, and that must not end a service.
guest_boot systemd.unit=checks.service systemd.show_status=error systemd.default_timeout_start_sec=infinity \
  systemd.service_watchdogs=no
grep -q 'guest: exit status 0$' console.log
