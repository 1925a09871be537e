#!/usr/bin/env bash
# Checks and tests the alert rules with the promtool of Prometheus 3, which so far only Debian's unstable has.
# It is unpacked under build/servers. Where it cannot be had or run, this says so and exits with 77.
set -euo pipefail
cd "$(dirname "$0")"
folder=$PWD/../../build/servers/prometheus3
promtool=$folder/usr/bin/promtool

unpack() {
  local work mirror
  work=$(mktemp -d)
  # shellcheck disable=SC2064
  trap "rm -rf '$work'" EXIT
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Origin: Debian" "Label: Debian" | sed --quiet 1p)
  mkdir -p "$work/lists/partial" "$folder"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror unstable main" >"$work/sources.list"
  local options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=true
    -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update &&
    (cd "$work" && apt-get "${options[@]}" download promtool/unstable) &&
    dpkg-deb --extract "$work"/promtool_*.deb "$folder"
}

[[ -x $promtool ]] || unpack || true
if ! version=$("$promtool" --version) || [[ $version != *"version 3."* ]]; then
  echo "SKIPPED: the promtool of Prometheus 3 cannot be fetched from Debian's unstable, or does not run here."
  exit 77
fi
"$promtool" check config ../../deploy/prometheus/prometheus.yml
"$promtool" test rules ./*_alerts.yml
