.PHONY: test-aarch64 bench-ranks

ARM_BUILD = $(abspath $(BUILD))/aarch64

# The route and ring tests on the cross build, under qemu-user. After `scripts/setup arm64-nvidia`, they use
# NVIDIA's own aarch64 libraries too.
test-aarch64: aarch64
	@scripts/setup venv emulator
	@ln -sf $(ARM_ROOT)/usr/bin/python3 $(ARM_BUILD)/python3
	@GPUSHIM_BUILD=$(ARM_BUILD) GPUSHIM_DEPS=$(abspath $(GPUSHIM_DEPS))/arm64-nvidia GPUSHIM_TEST_CC=aarch64-linux-gnu-gcc \
	    GPUSHIM_TEST_RUNNER='$(abspath tests/packaging/emulate) $(ARM_ROOT)' GPUSHIM_TEST_PYTHON=$(ARM_BUILD)/python3 \
	    GPUSHIM_TEST_KILLS=$${GPUSHIM_TEST_KILLS:-20} \
	    $(GPUSHIM_DEPS)/venv/bin/python -m pytest -n 2 --basetemp $(ARM_BUILD)/tmp \
	    tests/shim/test_routes.py tests/shim/test_ring.py $(ARGS)

bench-ranks: all
	@scripts/setup venv
	@GPUSHIM_BUILD=$(BUILD) PYTHONPATH=tests $(GPUSHIM_DEPS)/venv/bin/python tests/launchers/bench_ranks.py $(ARGS)
