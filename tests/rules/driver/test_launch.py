"""Launch limits and tensor maps. A legal call at each limit is made to fail, and must not be blamed."""

from rules.scenes import fires, scenes, spares

REFUSED = {"faults": "cuLaunchKernel=1"}
OPT_IN = "context(); k = kernel('fill'); cuda.cuFuncSetAttribute(k, 8, {})"


def launch(arguments=""):
    return f"context(); launch(kernel('_Z4fillPf'), {arguments})"


def tensor_map(address=4096, sizes=(64, 64), stride=128, box=(64, 8), steps=(1, 1), swizzle=3):
    arrays = f"int64s(*{sizes}), int64s({stride}), {list(box)}, {list(steps)}"
    half = 6
    arguments = f"int64s(*[0] * 16), {half}, {len(sizes)}, {address}, {arrays}, 0, {swizzle}, 0, 0"
    return f"context(); cuda.cuTensorMapEncodeTiled({arguments})"


test_launch = scenes(
    fires("launch.empty", launch("grid=(0, 1, 1)"), "fill was launched", "0 x 1 x 1"),
    spares("launch.empty", launch("block=(1, 1, 1)"), **REFUSED),
    fires("launch.block", launch("block=(41, 25, 1)"), "1,025", "1,024"),
    fires("launch.block", launch("block=(1, 1, 65)"), "65 along z", "64"),
    spares("launch.block", launch("block=(16, 1, 64)"), **REFUSED),
    fires("launch.grid", launch("grid=(1, 65536, 1)"), "65,536", "65,535"),
    spares("launch.grid", launch("grid=(2**31 - 1, 65535, 65535)"), **REFUSED),
    fires("launch.shared-memory", launch("shared=49153"), "49,153", "49,152"),
    spares("launch.shared-memory", f"{OPT_IN.format(65536)}; launch(k, shared=65536)", **REFUSED),
    fires("launch.shared-memory-opt-in", OPT_IN.format(232449), "232,449", "232,448"),
    spares("launch.shared-memory-opt-in", OPT_IN.format(232448), faults="cuFuncSetAttribute=1"),
    fires("launch.kernel-limit", launch("block=(257, 1, 1)"), "257", "256", kernel_threads=256),
    spares("launch.kernel-limit", launch("block=(256, 1, 1)"), kernel_threads=256, **REFUSED),
    fires("launch.cooperative", launch("grid=(5000, 1, 1)"), "5,000 blocks", faults="cuLaunchKernel=720"),
    spares("launch.cooperative", launch("grid=(5000, 1, 1)"), **REFUSED),
)

BAD_MAP = {"faults": "cuTensorMapEncodeTiled=1"}

test_tensor_map = scenes(
    fires("driver.tensor-map", tensor_map(address=4104), "8 bytes past", **BAD_MAP),
    fires("driver.tensor-map", tensor_map(sizes=(64, 0)), "globalDim[1]", **BAD_MAP),
    fires("driver.tensor-map", tensor_map(stride=136), "136", **BAD_MAP),
    fires("driver.tensor-map", tensor_map(box=(64, 257)), "257", "256", **BAD_MAP),
    fires("driver.tensor-map", tensor_map(box=(12, 8)), "24 bytes", **BAD_MAP),
    fires("driver.tensor-map", tensor_map(box=(72, 8)), "144", "128", **BAD_MAP),
    # A quiet function's later calls take a quicker path, which must keep all twelve arguments too.
    fires(
        "driver.tensor-map",
        f"{tensor_map()}; {tensor_map(box=(72, 8))}",
        "144",
        "128",
        faults="cuTensorMapEncodeTiled=1,from=2",
    ),
    spares("driver.tensor-map", tensor_map(4112, (2**32, 1), 144, (64, 256), (0, 8)), **BAD_MAP),
)
