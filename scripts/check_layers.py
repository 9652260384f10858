"""Checks that includes point one way, and that the pure folders reach for no I/O."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Folders with a narrower rule than "any folder before mine".
ONLY = {"probe": {"base", "nvidia", "wire"}, "govern": {"base", "gpu"}}
PURE = {"govern", "explain"}
IMPURE_HEADERS = {"thread", "fstream", "iostream", "unistd.h", "base/files.h", "base/clock.h", "gpu/gpu.h"}


def main() -> int:
    order = re.findall(r"set\(FLYBALL_LAYERS ([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())[0].split()
    faults = []
    for path in sorted([*ROOT.glob("src/**/*.h"), *ROOT.glob("src/**/*.cpp"), *ROOT.glob("src/**/*.cuh")]):
        name = path.relative_to(ROOT)
        layer = name.parts[1]
        allowed = ONLY.get(layer, set(order[: order.index(layer)])) | {layer}
        for header in re.findall(r'^#include [<"]([^>"]+)', path.read_text(), re.MULTILINE):
            used = header.split("/")[0]
            if used in order and used not in allowed:
                faults.append(f"{name}: {layer}/ may not include {header}")
            if layer in PURE and header in IMPURE_HEADERS and not path.stem.endswith("_test"):
                faults.append(f"{name}: {layer}/ is pure, and may not include {header}")
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
