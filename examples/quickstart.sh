#!/bin/sh
# Installs recnet in .venv, then compiles, shows, trains and scores the README's model.
set -eu
cd "$(dirname "$0")/.."

echo "Installing recnet in .venv. This builds C extensions, and takes a minute or two."
python3 -m venv .venv
.venv/bin/pip install --quiet -e .
PATH=$PWD/.venv/bin:$PATH

set -x
recnet compile examples/truth/truth.rn -o build/models
recnet inspect examples/truth/truth.rn --term 'and(T, not(F))'
recnet fit examples/truth/truth.rn examples/truth/train.terms \
    --validation examples/truth/dev.terms -o truth.safetensors --quiet
recnet score truth.safetensors examples/truth/test.terms
