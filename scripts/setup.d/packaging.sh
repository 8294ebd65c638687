# shellcheck shell=bash
# What `make dist` and `make aarch64` need, and the tests of installing.

conda portable gcc_linux-64=13 sysroot_linux-64=2.17 zstd-static=1.5.7
package dist python3-pip has_module pip
needs dist build portable

# shellcheck disable=SC2154 # scripts/setup sets root
unpack_arm64() { "$root/packaging/unpack-debs" "$1" arm64 "${@:2}"; }
download arm64 unpack_arm64 libzstd-dev libjansson-dev uthash-dev libstdc++6 python3
package arm64 gcc-aarch64-linux-gnu has_command aarch64-linux-gnu-gcc
package arm64 libc6-dev-arm64-cross aarch64-linux-gnu-gcc -E -include stdio.h -x c /dev/null

# A download folder of its own, for `make test-aarch64`. Each SPEC is GROUP:REQUIREMENT.
install_arm64_wheels() {
    local spec
    for spec in "${@:2}"; do
        install_wheels "$1/${spec%%:*}" --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 "${spec#*:}" &&
            touch "$1/${spec%%:*}/.installed" || return
    done
}
download arm64-nvidia install_arm64_wheels cudnn9:nvidia-cudnn-cu13==9.19.0.56 cublas13:nvidia-cublas==13.1.0.3

package emulator qemu-user has_command qemu-aarch64

package test zsh has_command zsh
package test groff-base has_command groff
package test git has_command git
needs test dist arm64 emulator
