#!/usr/bin/env bash
# A project that takes this one by FetchContent, from a git URL, runs the README's example.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"

# A repository of the files as they are now, committed or not.
export GIT_CONFIG_GLOBAL=/dev/null
git init --quiet --bare --initial-branch=main threadvitals.git
copy=(git --git-dir="$scratch/threadvitals.git" --work-tree="$source_dir" -c user.name=test -c user.email=test@invalid)
"${copy[@]}" add --all
"${copy[@]}" commit --quiet --message="The sources under test"

write_project app <<CMAKE
include(FetchContent)
FetchContent_Declare(threadvitals GIT_REPOSITORY file://$scratch/threadvitals.git GIT_TAG main)
FetchContent_MakeAvailable(threadvitals)
target_link_libraries(app PRIVATE threadvitals::threadvitals)
target_compile_features(app PRIVATE cxx_std_20)
CMAKE
# Each file is compiled by itself here, as in users' builds.
cmake -S app -B app/build "${quick_build[@]}" -DCMAKE_UNITY_BUILD=OFF -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON
cmake --build app/build --parallel 2 --target app threadvitals_agent
check_example app/build/app
compgen -G 'app/build/_deps/threadvitals-build/lib/threadvitals-symbols-*' || fail "the helper program was not built"
[[ ! -e app/build/CPackConfig.cmake ]] || fail "the project's own packaging was taken over"

# Nor does a build of this project without its tests look for their dependencies.
cmake -GNinja -S "$source_dir" -B untested -DBUILD_TESTING=OFF -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON
