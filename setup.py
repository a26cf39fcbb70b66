"""Builds the optional native kernel. All else about the package is in pyproject.toml."""

import zlib
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = "coralseg_runtime/imaging/kernel.c"


class BuildLibrary(build_ext):
    """The kernel is a plain library for ctypes, so one build serves every Python."""

    def get_ext_filename(self, fullname: str) -> str:
        return str(Path(*fullname.split("."))) + ".so"


kernel = Extension(
    "coralseg_runtime.imaging.libkernel",
    [SOURCE],
    define_macros=[("SOURCE_CRC", f"{zlib.crc32(Path(SOURCE).read_bytes())}u")],
    extra_compile_args=["-std=gnu11", "-O3"],  # -O3 vectorises
    libraries=["m"],
    optional=True,  # with no compiler, numpy does its work
)
# No way to give the licence in pyproject.toml suits both Python 3.7's setuptools and the newest.
setup(license="Apache-2.0", ext_modules=[kernel], cmdclass={"build_ext": BuildLibrary})
