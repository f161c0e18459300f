"""Makes MuJoCo's OpenGL rendering work without a display, and in one process with torch."""

import ctypes
import ctypes.util
import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from types import ModuleType


class TritonGuard:
    """Import hook that keeps triton from binding to the LLVM that Mesa has loaded.

    torch's optimizers import triton, whose extension module links LLVM statically. Once Mesa has rendered, the dynamic
    linker resolves triton's LLVM symbols to Mesa's copy, and the import is a segmentation fault. The hook preloads the
    extension with `RTLD_DEEPBIND`, and leaves the import itself to the standard finders.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        """Preload triton's extension module if another LLVM is in the global symbol table."""
        if name != "triton._C.libtriton" or not hasattr(ctypes.CDLL(None), "LLVMContextCreate"):
            return
        spec = PathFinder.find_spec(name, path)
        if spec is not None:
            ctypes.CDLL(spec.origin, os.RTLD_NOW | os.RTLD_DEEPBIND)


def install_triton_guard() -> None:
    """Make a later `import triton` safe, whether Mesa is loaded before or after this call. Idempotent."""
    if hasattr(os, "RTLD_DEEPBIND") and TritonGuard not in sys.meta_path:
        sys.meta_path.insert(0, TritonGuard)


def select_headless_backend() -> None:
    """Set `MUJOCO_GL`, if unset, on a Linux machine without a display, where MuJoCo's default (GLFW) fails."""
    has_display = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    if sys.platform != "linux" or has_display or os.environ.get("MUJOCO_GL"):
        return
    backend = _find_headless_backend()
    if backend is not None:
        os.environ["MUJOCO_GL"] = backend


@cache
def _find_headless_backend() -> str | None:
    for library_name in ("EGL", "OSMesa"):
        if ctypes.util.find_library(library_name):
            return library_name.lower()
    return None
