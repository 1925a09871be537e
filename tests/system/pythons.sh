#!/usr/bin/env bash
# Fetches releases of CPython, and py-spy, from conda-forge. Each is then FOLDER/NAME/bin, without symbol tables.
#   pythons.sh FOLDER 3.13|py-spy...
set -euo pipefail
folder=$(realpath -m "$1")

for name in "${@:2}"; do
  [[ ! -e $folder/$name/fetched ]] || continue
  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba to fetch $name with, so what needs it will be skipped."
    continue
  fi
  package=python=$name
  [[ $name != py-spy ]] || package=py-spy
  rm -rf "${folder:?}/$name"
  micromamba create --yes --quiet --no-pyc --prefix "$folder/$name" --override-channels --channel conda-forge "$package"
  if [[ $name != py-spy ]]; then
    # The file is also in micromamba's cache, so it is replaced and not changed.
    strip -o "$folder/$name/stripped" "$folder/$name/bin/python$name"
    mv "$folder/$name/stripped" "$folder/$name/bin/python$name"
  fi
  touch "$folder/$name/fetched"
done
