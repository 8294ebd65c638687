# The targets that test, lint and demonstrate. docs/testing.md describes them.

BUILD ?= build
GPUSHIM_DEPS ?= .deps
export GPUSHIM_DEPS

PRODUCT := $(BUILD)/libgpushim.so $(BUILD)/gpushim
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
# Set-up must end before the build starts, so the recipes below run make again and have no prerequisites.
MAKE_AFTER_SETUP = $(MAKE) --no-print-directory --silent $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: test test-quick test-stalled gpu-product test-gpu unit-programs lint lint-layers demo report-picture

# More workers than a small machine has cores, since many tests wait for a job to stall.
test:
	@scripts/setup test
	@+$(MAKE_AFTER_SETUP) $(PRODUCT) unit-programs
	@GPUSHIM_BUILD=$(BUILD) $(GPUSHIM_DEPS)/venv/bin/python -m pytest -n 4 --dist loadfile --no-loadscope-reorder \
		--ignore tests/gpu $(ARGS)

# What needs no download but pytest, and takes seconds: real traces, and jobs on the simulated machine.
QUICK_TESTS := $(addprefix tests/,fixtures golden rules/driver rules/state rules/environment/test_reports.py \
    commands/test_diff.py commands/test_env.py commands/test_stats.py shim/test_old_and_busy_gpus.py)

test-quick:
	@scripts/setup quick
	@+$(MAKE_AFTER_SETUP) $(PRODUCT)
	@GPUSHIM_BUILD=$(BUILD) $(GPUSHIM_DEPS)/venv/bin/python -m pytest -n 2 --dist worksteal $(QUICK_TESTS) $(ARGS)

# More workers than cores, since many are waiting at any time. LeakSanitizer cannot run under ptrace.
test-stalled:
	@+LSAN_OPTIONS=detect_leaks=0 scripts/stall $(STALL) $(MAKE) --no-print-directory test ARGS='-n 8 $(ARGS)'

# A GPU machine may have no network and no development packages: there, the binaries that were copied to it are used.
gpu-product:
	@+if scripts/setup --check build 2>/dev/null || ! ls $(PRODUCT) >/dev/null 2>&1; then $(MAKE_AFTER_SETUP) $(PRODUCT); fi

# Many container images keep no bytecode. Each of the hundreds of jobs would then compile PyTorch's modules again.
GPU_PYTHON = env -u PYTHONDONTWRITEBYTECODE PYTHONPYCACHEPREFIX=$(abspath $(BUILD))/bytecode python3

test-gpu: gpu-product
	@GPUSHIM_BUILD=$(BUILD) $(GPU_PYTHON) -m pytest tests/gpu $(ARGS)

unit-programs: $(UNIT_PROGRAMS)

# To link more into one program, give it more prerequisites in a tests/*/*.mk file.
$(BUILD)/tests/unit/test_%: tests/unit/test_%.c $(COMMON_OBJS) $(DECODER_OBJS)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -I. -I$(BUILD) -Wall -Wextra -Werror $(CFLAGS) -MMD -MP -MF $@.d -pthread -o $@ \
		$(filter %.c %.o %.a,$^) $(LDFLAGS) $(DECODER_LIBS) -lcmocka

lint: $(LIBRARIES_HEADER)
	@BUILD=$(BUILD) scripts/lint $(FILES)
	@+$(if $(FILES),,$(MAKE_AFTER_SETUP) lint-layers)

lint-layers: $(PRODUCT)
	@scripts/check-layers $(BUILD)

demo:
	@scripts/setup demo
	@+$(MAKE_AFTER_SETUP) $(PRODUCT)
	@scripts/demo $(BUILD)

report-picture: $(BUILD)/gpushim
	@scripts/setup venv
	$(GPUSHIM_DEPS)/venv/bin/python scripts/report-picture $< >$(BUILD)/report.svg && mv $(BUILD)/report.svg docs

-include $(UNIT_PROGRAMS:=.d) $(wildcard tests/*/*.mk)
