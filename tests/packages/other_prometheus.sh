#!/usr/bin/env bash
# A host with a Monitor and conda-forge's prometheus-cpp 1.3, whose structs differ from those of ours.
#   other_prometheus.sh BUILD_FOLDER
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/consumer.sh"

if ! command -v micromamba >/dev/null; then
  echo "skipped: this test needs micromamba, to fetch another version of prometheus-cpp"
  exit 77
fi
micromamba create --quiet --yes --prefix "$scratch/other" --channel conda-forge prometheus-cpp=1.3

cat >host.cpp <<'CPP'
#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <cstdlib>
#include <iostream>
#include <threadvitals/adapters/prometheus.hpp>
#include <threadvitals/threadvitals.hpp>

int main() {
  const threadvitals::Monitor monitor;
  threadvitals::PoolProbe probe({.name = "orders"});
  probe.wrap("task", [] {})();
  const std::string scrape = "curl --silent --fail --noproxy '*' 127.0.0.1:" + std::to_string(monitor.port()) + "/metrics";
  if (std::system((scrape + " >served").c_str()) != 0) return 1;

  prometheus::Registry registry;
  prometheus::BuildCounter().Name("own_total").Register(registry).Add({}).Increment(7);
  prometheus::TextSerializer().Serialize(std::cout, registry.Collect());
  prometheus::TextSerializer().Serialize(std::cout, threadvitals::prometheus_collectable(monitor)->Collect());
}
CPP
c++ -std=c++20 -rdynamic host.cpp -o host -I"$source_dir/lib/include" -Iother/include \
  other/lib/libprometheus-cpp-core.so.1.3 other/lib/libstdc++.so.6 -L"$1/lib" -lthreadvitals -lthreadvitals_core \
  -Wl,-rpath,"$1/lib:$scratch/other/lib"
expect libprometheus-cpp-core.so.1.3 ldd host

THREADVITALS_LISTEN=127.0.0.1:0 THREADVITALS_DUMP_DIRECTORY=$scratch/dumps ./host >collected
expect "own_total 7" cat collected
for file in served collected; do
  expect 'threadvitals_pool_tasks_completed_total{process="host",pool="orders"} 1' cat $file
  expect 'threadvitals_pool_task_run_seconds_bucket{process="host",pool="orders",le="+Inf"} 1' cat $file
done
