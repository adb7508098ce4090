#!/usr/bin/env bash
# Uses what `tools/dev package` left in dist/ as a user would: outside the checkout, with the machine's own
# Python, CMake and compiler. Run it directly, not through tools/dev.
#
# usage: run.sh [archive] [wheel] [neighbours] [git]     (all, by default)
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/models" "$root/examples" "$root/tests/python" "$root/tests/packaging/consumer" "$work"
cd "$work"

"$root/tools/dev" wheels >pinned.txt
verified="verified against ONNX Runtime $(sed -n 's/^onnxruntime==//p' pinned.txt)"
# For the onnxruntime package that the tests compare with.
export ORT_DISABLE_TELEMETRY=1

expect() {
  local wanted=$1 output
  shift
  output=$("$@" 2>&1) && grep -qi "$wanted" <<<"$output" && return
  echo "Expected '$wanted' from: $*"$'\n'"${output: -4000}" >&2
  return 1
}

# Fails if a binary under the folder takes a library from anywhere but that folder or the system.
expect_self_contained() {
  local strays
  strays=$(find "$1" -type f \( -name '*.so*' -o -name onnx2expr -o -name onnx2expr-runner \) -exec ldd {} + |
    grep '=>' | grep -vE "=> ($work/|(/usr)?/lib)" || true)
  [[ -z $strays ]] || { echo "Not self-contained:"$'\n'"$strays" >&2 && return 1; }
}

does_the_main_job() {
  expect Microsoft find "$1" -path '*licenses/onnxruntime/LICENSE' -exec cat {} +
  expect "$verified" "$1/bin/onnx2expr" compile models/ranker.onnx -o "application-$1"
  expect "$verified" "$1/bin/onnx2expr" verify models/two_tower.onnx
}

install_in_new_environment() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet "$2"
  expect_self_contained "$(echo "$work/$1"/lib/*/site-packages/onnx2expr)"
  does_the_main_job "$1"
  expect "$verified" "$1/bin/python" -c 'import onnx2expr; print(onnx2expr.compile("models/ranker.onnx").verify())'
}

check_archive() {
  mkdir archive
  tar -xf "$root"/dist/onnx2expr-*.tar.gz -C archive --strip-components=1
  expect_self_contained "$work/archive"
  does_the_main_job archive
  cmake -S consumer -B consumer/build -DCMAKE_PREFIX_PATH="$work/archive" >/dev/null
  cmake --build consumer/build >/dev/null
  expect "$verified" consumer/build/consumer models/ranker.onnx
  expect 'caught: .*no-such-model' consumer/build/consumer models/ranker.onnx
}

check_wheel() {
  install_in_new_environment wheel "$root"/dist/onnx2expr-*.whl
  wheel/bin/pip install --quiet -r python/requirements.txt -r pinned.txt
  wheel/bin/python -m pytest --quiet python
}

check_neighbours() {
  install_in_new_environment neighbours "$root"/dist/onnx2expr-*.whl
  neighbours/bin/pip install --quiet -r pinned.txt torch
  neighbours/bin/python python/import_orders.py onnx2expr onnx onnxruntime torch
  neighbours/bin/pip install --quiet onnxscript lightgbm scikit-learn skl2onnx pandas
  for example in examples/*.py; do
    expect 'the profile gives' neighbours/bin/python "$example" "application-$(basename "$example" .py)"
  done
}

check_git() {
  install_in_new_environment git "git+file://$root"
}

[[ $# -gt 0 ]] || set -- archive wheel neighbours git
for check in "$@"; do
  "check_$check"
  echo "$check: passed"
done
