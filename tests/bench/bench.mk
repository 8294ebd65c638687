# docs/methods.md describes these, and BENCH_PEER=path/to/other/build.
.PHONY: bench bench-gpu

bench:
	@scripts/setup bench
	@+$(MAKE_AFTER_SETUP) $(PRODUCT)
	@GPUSHIM_BUILD=$(BUILD) PYTHONPATH=tests $(GPUSHIM_DEPS)/venv/bin/python -m bench.host $(ARGS)

bench-gpu: gpu-product
	@GPUSHIM_BUILD=$(BUILD) PYTHONPATH=tests $(GPU_PYTHON) -m bench.device $(ARGS)
