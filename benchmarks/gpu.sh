#!/bin/sh
# The GPU tests, then the trial benchmark on random weights in real shapes. Downloads nothing.
# Usage: benchmarks/gpu.sh [SHAPE...]
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-.venv/bin/python}
export HF_HUB_OFFLINE=1

"$python" -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no CUDA GPU.")'
"$python" -m pytest tests/engine -m gpu -q
[ $# -gt 0 ] || set -- qwen2.5-7b qwen1.5-moe qwen2.5-32b
for shape in "$@"; do
    "$python" -m benchmarks --only trials --model "$shape" --dtype fp16 --device cuda --batched-rows 72 216 648
done
