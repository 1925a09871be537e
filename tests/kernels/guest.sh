# Boots Debian's kernel under qemu-system, in software emulation and with no network, from an initramfs.
#
#   source guest.sh
#   guest_create amd64
#   guest_add "$build/bin/threadvitals"
#   guest_run <<<"$build/bin/threadvitals dump 1"
# shellcheck shell=bash

guest_fetch=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../scripts/fetch")

# guest_create amd64|arm64
# Makes $guest_root in the working folder, with busybox in it. Files that are put there are in the guest.
guest_create() {
  guest_architecture=$1
  guest_system=$("$guest_fetch" "$1" kernel "linux-image-cloud-$1" busybox-static)
  guest_root=$PWD/guest
  # Where guest_add looks for libraries: roots that are laid out as Debian is.
  guest_library_roots=(/)
  # More arguments for qemu. Later ones override the defaults, as `-m 2048` does.
  guest_options=()
  mkdir -p "$guest_root"/{usr/{bin,sbin,lib,lib64},dev,etc,proc,run,sys,tmp}
  chmod 1777 "$guest_root/tmp"
  ln -s usr/{bin,sbin,lib,lib64} "$guest_root"
  cp "$guest_system/bin/busybox" "$guest_root/bin/"
}

# guest_add FILE [PATH_IN_GUEST]
# Copies a program or library, by default to the path that it has here, with the libraries of the system that it needs.
guest_add() {
  local copy=$guest_root${2:-$1} triplet=x86_64-linux-gnu headers name root
  [[ $guest_architecture == arm64 ]] && triplet=aarch64-linux-gnu
  install -D "$1" "$copy"
  headers=$(LC_ALL=C readelf --wide --dynamic --program-headers "$1")
  while read -r name; do
    [[ $name == /* ]] || name=/usr/lib/$triplet/$name
    [[ -e $guest_root$name ]] && continue
    for root in "${guest_library_roots[@]}"; do
      if [[ -e $root$name ]]; then
        guest_add "$root$name" "$name"
        break
      fi
    done
  done < <(sed -nE 's/.*(\(NEEDED\).*\[|program interpreter: )(.*)\]$/\2/p' <<<"$headers")
}

# guest_boot [KERNEL_ARGUMENT...]
# Packs $guest_root, boots it, and prints its console until it powers off. The console is also kept in console.log.
guest_boot() {
  # On a loaded machine the kernel's check of its timer fails, and it panics.
  local machine=(qemu-system-x86_64 -cpu max) arguments='console=ttyS0 no_timer_check' kernels=("$guest_system"/boot/vmlinuz-*)
  if [[ $guest_architecture == arm64 ]]; then
    # Return addresses are signed, with qemu's own algorithm: the architecture's is many times slower to emulate.
    machine=(qemu-system-aarch64 -machine virt -cpu 'max,pauth-impdef=on,sve=off')
    arguments=console=ttyAMA0
  fi
  (cd "$guest_root" && find . -print0 | cpio --null --create --format=newc --owner=0:0 --quiet) >initramfs
  timeout --foreground 1200 "${machine[@]}" -accel tcg -smp 2 -m 1024 "${guest_options[@]}" \
    -nic none -nodefaults -display none -serial stdio -no-reboot -kernel "${kernels[0]}" -initrd initramfs \
    -append "$arguments quiet panic=-1 cryptomgr.notests $*" </dev/null | sed -u 's/\r$//' | tee console.log
}

# guest_run [KERNEL_ARGUMENT...] <SCRIPT
# Boots, and runs the script as root with `sh -e`. Fails unless the script ran to a successful end.
guest_run() {
  cat >"$guest_root/script"
  cat >"$guest_root/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin 2>/dev/null
export PATH=/bin:/sbin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ip link set lo up
sh -e /script </dev/null
echo "guest: exit status $?"
poweroff -f
INIT
  chmod +x "$guest_root/init"
  guest_boot "$@"
  grep -q 'guest: exit status 0$' console.log
}
