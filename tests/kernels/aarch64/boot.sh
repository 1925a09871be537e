#!/usr/bin/env bash
# Boots Debian's Arm kernel with the programs in build/aarch64, and runs a script there, in their folder.
#   boot.sh [SCRIPT]     the default is checks.sh
set -euo pipefail
here=$(realpath "$(dirname "$0")")
project=$(realpath "$here/../../..")
build=$project/build/aarch64
checks=$(realpath "${1:-$here/checks.sh}")
# shellcheck source=tests/kernels/guest.sh
source "$here/../guest.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
guest_create arm64
tools=$("$project/scripts/fetch" arm64 tools elfutils gdb-minimal coreutils util-linux curl)
guest_library_roots=("$project/build/fetched/arm64/sysroot" "$tools")
# The guest's clock counts instructions, so no deadline in it depends on the load here, and sleeping takes no time.
guest_options=(-m 2048 -smp 1 -icount 'shift=2,sleep=off')

for tool in curl env eu-stack gdb unshare; do guest_add "$tools/usr/bin/$tool" "/usr/bin/$tool"; done
# The agent learns a socket's other end from modules that the kernel loads on demand.
(cd "$guest_system" && cp --parents usr/lib/modules/*/kernel/net/{ipv4/{inet,tcp},unix/unix}_diag.ko* "$guest_root")
ln -s ../bin/busybox "$guest_root/sbin/modprobe"

newer=$("$project/scripts/fetch" --release trixie arm64 glibc-2.41 libc6)
install -D -t "$guest_root/glibc-2.41" "$newer"/usr/lib/aarch64-linux-gnu/{ld-linux-aarch64.so.1,libc.so.6,libm.so.6}

# The tests know the programs by the paths that they have here.
mkdir -p "$guest_root$build"/{bin,lib}
for file in "$build"/bin/* "$build"/lib/*threadvitals*; do
  if [[ -L $file ]]; then
    cp -P "$file" "$guest_root$file"
  elif [[ $file == *_test || ${file##*/} == *threadvitals* ]]; then
    # Their debug information would be most of the initramfs.
    aarch64-linux-gnu-strip --strip-debug -o stripped "$file"
    guest_add stripped "$file"
  else
    guest_add "$file"
  fi
done

musl=$("$project/scripts/fetch" arm64 musl musl musl-dev)/usr
install -D "$musl/lib/aarch64-linux-musl/libc.so" "$guest_root/lib/ld-musl-aarch64.so.1"
hang_musl=$guest_root$build/bin/hang_musl
aarch64-linux-gnu-gcc -O2 -nostdinc -isystem "$musl/include/aarch64-linux-musl" -c "$project/tests/system/targets/hangs/musl.c"
link_with_musl=(aarch64-linux-gnu-gcc -nostdlib musl.o "$musl"/lib/aarch64-linux-musl/{Scrt1,crti,crtn}.o
  -L "$musl/lib/aarch64-linux-musl" -lc -lgcc)
"${link_with_musl[@]}" -Wl,--dynamic-linker=/lib/ld-musl-aarch64.so.1 -o "$hang_musl"
"${link_with_musl[@]}" -static -o "${hang_musl}_static"
"${link_with_musl[@]}" -static -s -o "${hang_musl}_stripped"

cp "$checks" "$guest_root/checks.sh"
# qemu translates code once for each address that it runs at, so fixed addresses save most of its work.
guest_run norandmaps nokaslr mitigations=off <<SCRIPT
depmod
cd "$build/bin"
CI=true sh /checks.sh
SCRIPT
