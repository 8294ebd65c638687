# shellcheck shell=bash
# The interpreters whose stacks the shim reads.

conda julia julia=1.12.5
needs test julia

for version in 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.15; do
    conda "python$version" "python=$version"
    needs test "python$version"
done
for version in 3.13 3.14; do
    conda "python${version}t" "python=$version" python-freethreading
    needs test "python${version}t"
done
