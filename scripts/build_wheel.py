"""Packs the built Python package as a wheel: build_wheel.py BUILD_FOLDER OUTPUT_FOLDER."""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def carry_fmt(library: Path, stage: Path) -> None:
    """The one library that neither pyarrow nor the system has, with its licence."""
    listed = subprocess.check_output(["ldd", library], text=True)
    for name, path in re.findall(r"(libfmt\S+) => (\S+)", listed):
        shutil.copy(path, stage / "flyball" / name)
        header = (Path(path).parent.parent / "include" / "fmt" / "format.h").read_text()
        (stage / "LICENSE.fmt").write_text(header[: header.index("*/")].removeprefix("/*"))


def main() -> None:
    build, output = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        stage = Path(scratch)
        package = shutil.copytree(build / "python" / "flyball", stage / "flyball")
        library = build / "lib" / "libflyball_scan.so.1"
        shutil.copy(library, package)
        carry_fmt(library, stage)
        for binary in package.glob("*.so*"):
            subprocess.run(["patchelf", "--set-rpath", "$ORIGIN", binary], check=True)
        shutil.copy(ROOT / "python" / "pyproject.toml", stage)
        shutil.copy(ROOT / "LICENSE", stage)
        (stage / "VERSION").write_text(
            re.findall(r"project\(flyball VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
        )
        (stage / "setup.py").write_text(
            "from setuptools import Distribution, setup\n"
            "class Binary(Distribution):\n"
            "    has_ext_modules = lambda self: True\n"
            f"wheel = dict(py_limited_api='cp311', plat_name='linux_{platform.machine()}')\n"
            "setup(distclass=Binary, options=dict(bdist_wheel=wheel))\n"
        )
        pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-index", "--no-build-isolation"]
        subprocess.run([*pip, "-w", str(output), str(stage)], check=True)
    print(max(output.glob("flyball-*.whl"), key=lambda wheel: wheel.stat().st_mtime))


if __name__ == "__main__":
    main()
