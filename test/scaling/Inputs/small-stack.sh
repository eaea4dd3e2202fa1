#!/bin/bash
# small-stack.sh MODULE: every kind of job must get through the module on a stack of 512 KB.
set -euo pipefail
module=$1
ulimit -s 512

hlo-opt "$module" -O --verify-each -o "$module.optimized"
hlo-opt "$module" --passes=while-sink,while-unroll,flatten-call-graph,copy-insertion -o /dev/null
hlo-opt "$module" --passes=canonicalize-names | hlo-diff "$module" -
hlo-opt "$module" --stage=html -o /dev/null
hlo-opt "$module" --platform=gpu --stage=llvm -o /dev/null
hlo-run "$module" > "$module.expected"
hlo-run "$module.optimized" | diff "$module.expected" -
