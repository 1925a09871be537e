#!/usr/bin/env bash
# Cross-compiles all that the aarch64 tests run, in the way that takes the least CPU time.
set -euo pipefail
exec "$(dirname "$0")/../../../scripts/build-aarch64" "-DCMAKE_CXX_FLAGS_RELWITHDEBINFO=-O0 -DNDEBUG" \
  threadvitals_packaged leaf_callers_by_clang {emulated,musl,unwind,waits,snapshot}_test \
  {ledger,reporting,options,probe,pool,group}_test
