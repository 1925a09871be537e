# Runs in the guest, in the folder of the programs. The cases that are left out take hundreds of dumps, and
# depend on nothing in the processor that the others do not.
# shellcheck shell=dash
ulimit -c unlimited
status=0

check() {
  "$@" --no-colors --no-intro --duration || status=1
}

check ./unwind_test
check ./waits_test --source-file='*/waits_test.cpp' --test-case-exclude='contended locks*'
check ./snapshot_test --test-case-exclude='several snapshotters*'
check ./emulated_test
check ./musl_test --test-case-exclude='they become*,a server*'
check ./pool_test --test-case='a forked child has a timer*'

# This glibc signs its return addresses, which eu-stack cannot follow, and ends most blocking calls in a leaf.
cp /glibc-2.41/ld-linux-aarch64.so.1 /glibc-2.41/loader
mv /glibc-2.41/loader /lib/ld-linux-aarch64.so.1
mv /glibc-2.41/* /lib/aarch64-linux-gnu
/lib/ld-linux-aarch64.so.1 --version | grep 'version 2\.41' || status=1
check ./waits_test --test-case='locks show*'
check ./emulated_test --test-case='blocked threads*,*in a stripped program,the stack of an abort*'
exit "$status"
