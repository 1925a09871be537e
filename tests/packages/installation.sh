#!/usr/bin/env bash
# An installation that has been moved serves CMake, pkg-config and the agent.
#   installation.sh BUILD_FOLDER LIBDIR
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"

# The README shows the example that is in examples/quickstart.
readme_block cmake | write_project app
diff app/main.cpp "$source_dir/examples/quickstart/main.cpp"
diff --ignore-blank-lines app/CMakeLists.txt "$source_dir/examples/quickstart/CMakeLists.txt"

cmake --install "$1" --prefix installed >/dev/null
mv installed moved
check_contents moved

cmake -GNinja -S app -B app/build -DCMAKE_PREFIX_PATH="$scratch/moved"
cmake --build app/build
check_example app/build/app
[[ $(ldd app/build/app) != *"$1"* ]] || fail "the example uses the build folder: $(ldd app/build/app)"

export PKG_CONFIG_PATH=$scratch/moved/$2/pkgconfig
read -ra flags < <(pkg-config --cflags --libs threadvitals)
c++ -std=c++20 app/main.cpp -o app/app "${flags[@]}" -Wl,-rpath,"$(pkg-config --variable=libdir threadvitals)"
check_example app/app

# Core as an archive, from a project that knows only C, and by pkg-config.
mkdir static
cat >static/main.c <<'C'
#include <threadvitals/threadvitals.h>
int main(void) { return threadvitals_probe_create(NULL) == NULL; }
C
cat >static/CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.22)
project(app C)
find_package(threadvitals CONFIG REQUIRED)
add_executable(app main.c)
target_link_libraries(app PRIVATE threadvitals::core_static -static)
CMAKE
cmake -GNinja -S static -B static/build -DCMAKE_PREFIX_PATH="$scratch/moved"
cmake --build static/build
static/build/app
read -ra flags < <(pkg-config --static --cflags --libs threadvitals-core)
cc -static static/main.c -o static/app "${flags[@]}"
static/app

moved/bin/threadvitals run --web.listen-address=127.0.0.1:0 --dump.directory=dumps -- true
build_sleeper sleeper
expect sleeper.c: ./sleeper moved/bin/threadvitals

# The manual page has every option that the agent has, and no other.
options() { grep --only-matching --extended-regexp -- '--[a-z][a-z.-]*[a-z]' | sort --unique; }
for command in "" dump show top serve run; do moved/bin/threadvitals $command --help; done | options >agent-options
sed 's/\\-/-/g' moved/share/man/man1/threadvitals.1 | options | diff agent-options -

# shellcheck source=/dev/null
source moved/share/bash-completion/completions/threadvitals
completed() {
  COMP_WORDS=(moved/bin/threadvitals "$@") COMP_CWORD=$# COMPREPLY=()
  _threadvitals "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  echo "[${COMPREPLY[*]}]"
}
expect "[show serve]" completed s
expect "[--thread --thorough]" completed dump --th
expect "[jstack json]" completed show --format j
expect "[]" completed run -- make --
