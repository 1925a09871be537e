#!/usr/bin/env bash
# Core alone builds, installs and serves a program, with no dependency.
#   core_only.sh C_COMPILER CXX_COMPILER
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"
export CC=$1 CXX=$2

# Every search for a package, library or header looks only in an empty folder.
mkdir nothing
cmake -S "$source_dir" -B core "${quick_build[@]}" -DTHREADVITALS_CORE_ONLY=ON -DBUILD_TESTING=OFF \
  -DCMAKE_FIND_ROOT_PATH="$scratch/nothing" -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,LIBRARY,INCLUDE}=ONLY \
  -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON
cmake --build core --parallel 2

# The compiler sees this machine's headers all the same, so ask whose it has read. Clang also lists
# tbb/tbb.h, though libstdc++ only asks whether that exists.
mapfile -t headers < <(ninja -C core -t deps | awk '/^ +\// { print $1 }' | sort --unique | xargs realpath |
  grep --invert-match --fixed-strings -e "$source_dir/" -e "$scratch/" -e /tbb/tbb.h)
owners=$(dpkg-query --search "${headers[@]}" | cut --delimiter=: --fields=1 | sort --unique)
[[ $owners == *libc6-dev* ]] || fail "no header of the C library was read, only of: $owners"
if grep --invert-match --extended-regexp '^(libc6|linux-libc|libstdc\+\+-.*|libgcc-.*|libclang-common-.*)-dev$' <<<"$owners"; then
  fail "core reads the headers of the packages above"
fi

cmake --install core --prefix installed >/dev/null
write_project app <<'CMAKE'
find_package(threadvitals CONFIG REQUIRED)
target_link_libraries(app PRIVATE threadvitals::core)
target_compile_features(app PRIVATE cxx_std_20)
CMAKE
cat >app/main.cpp <<'CPP'
#include <iostream>
#include <threadvitals/threadvitals.hpp>

int main() {
  threadvitals::ThreadPool pool(threadvitals::PoolOptions::fixed("orders", 2, 10));
  threadvitals::PoolProbe probe({.name = "legacy"});
  std::cout << pool.submit(probe.wrap([] { return 42; })).get() << ' ' << probe.stats().completed << '\n';
}
CPP
cmake -GNinja -S app -B app/build -DCMAKE_PREFIX_PATH="$scratch/installed"
cmake --build app/build
expect "42 1" app/build/app

libraries=$(ldd app/build/app | awk '{ print $1 }')
if grep --invert-match --extended-regexp '^(libthreadvitals.core|libc|libm|libstdc\+\+|libgcc_s|linux-vdso|.*/ld-linux.*)\.so' <<<"$libraries"; then
  fail "core needs the libraries above"
fi
