"""Say plainly, before pip does obscurely, that TensorFlow has no build for this Python."""

import platform
import sys

OLDEST, NEWEST = (3, 11), (3, 14)
MACHINES = {"Linux": ("x86_64", "aarch64"), "Darwin": ("arm64",)}


def problem() -> str:
    system, machine, version = platform.system(), platform.machine(), sys.version_info[:2]
    if not OLDEST <= version <= NEWEST or platform.python_implementation() != "CPython":
        return (
            f"This is {platform.python_implementation()} {platform.python_version()}, and "
            "TensorFlow with Keras 3 needs CPython 3.11 to 3.14. Name one: make PYTHON=python3.12"
        )
    if system == "Linux" and platform.libc_ver()[0] != "glibc":
        return "TensorFlow has no build for a Linux without glibc, such as Alpine."
    if machine not in MACHINES.get(system, ()) or sys.maxsize < 2**32:
        return (
            f"This is {system} on {machine}. TensorFlow and this Makefile need 64-bit Linux, or "
            "macOS on Apple silicon. On Windows, use WSL."
        )
    return ""


if __name__ == "__main__":
    sys.exit(problem() or 0)
