# shellcheck shell=bash
# clang with its sanitizers and libFuzzer.

has_libfuzzer() { [[ -f $(clang -print-file-name="libclang_rt.fuzzer-$(uname -m).a") ]]; }

needs sanitizers unit
package sanitizers clang has_command clang
package sanitizers libclang-rt-dev has_libfuzzer
needs test sanitizers
