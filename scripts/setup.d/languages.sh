# shellcheck shell=bash
# The interpreters whose stacks the shim reads.

conda julia julia=1.12.5
needs test julia

for version in 3.9 3.10 3.11 3.12 3.13 3.14 3.15; do
    conda "python$version" "python=$version"
    needs test "python$version"
done
conda python3.14t python=3.14 python-freethreading
needs test python3.14t
