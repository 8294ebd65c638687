"""Writes the API table and the names of enums and struct fields."""

import argparse
from pathlib import Path

from .draft import Function, draft_functions, draft_types
from .headers import Declarations, read_headers
from .overlay import apply_overlay

NOTICE = "# Written by scripts/api_table from NVIDIA's headers and overlay.txt. The syntax is in docs/api-table.md.\n"
# These return a version, not a status. That a job asked, and then gave up, is evidence.
VERSION_GETTERS = ("cublasLtGetVersion", "cudnnGetVersion")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m scripts.api_table", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("common/api"))
    parser.add_argument("--cudnn8", type=Path, required=True, help="include folder of cuDNN 8.9")
    parser.add_argument("folders", type=Path, nargs="+", help="other include folders, newest first, CUDA's leading")
    args = parser.parse_args()

    declared, cudnn8 = Declarations(), Declarations()
    read_headers([*args.folders, args.cudnn8], declared, args.folders[0])
    read_headers([args.cudnn8], cudnn8, args.folders[0])
    declared.enums["cudnn8Status_t"] = cudnn8.enums["cudnnStatus_t"]

    functions = draft_functions(declared) + [Function(name, []) for name in VERSION_GETTERS]
    functions.sort(key=lambda function: function.name)
    apply_overlay(Path(__file__).with_name("overlay.txt"), functions)
    (args.out / "functions.txt").write_text(NOTICE + "".join(f"{function}\n" for function in functions))
    (args.out / "types.txt").write_text(NOTICE + "".join(f"{line}\n" for line in draft_types(declared, functions)))


if __name__ == "__main__":
    main()
