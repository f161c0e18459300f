"""Keeps optional libraries from sending telemetry or writing to the user's home directory."""

import atexit
import os
import shutil
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def set_library_defaults() -> None:
    """Set the environment variables that libraries read when they load, unless the user has set them."""
    # ONNX Runtime would send usage events, and store a device id in the home directory.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # Mesa would store compiled shaders in the home directory.
    os.environ.setdefault("MESA_SHADER_CACHE_DISABLE", "true")


def disable_hub_telemetry() -> None:
    """Disable Hugging Face's telemetry before a download, unless the user has set HF_HUB_DISABLE_TELEMETRY."""
    if "HF_HUB_DISABLE_TELEMETRY" in os.environ:
        return
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # The library reads the variable only on import.
    constants = sys.modules.get("huggingface_hub.constants")
    if constants is not None:
        vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True


def preload_matplotlib() -> None:
    """Import matplotlib, if it is installed, with a temporary directory for its configuration and font cache.

    An existing user configuration takes precedence. Call this before importing a module that imports matplotlib,
    as Stable-Baselines3 and `gymnasium.utils.play` do.
    """
    if "matplotlib" in sys.modules or os.environ.get("MPLCONFIGDIR") or find_spec("matplotlib") is None:
        return
    if _has_matplotlib_configuration():
        return
    directory = tempfile.mkdtemp(prefix="worldmodel-matplotlib-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ["MPLCONFIGDIR"] = directory
    try:
        # Both directories are cached on first use.
        import_module("matplotlib").get_configdir()
        import_module("matplotlib.font_manager")
    finally:
        del os.environ["MPLCONFIGDIR"]


def _has_matplotlib_configuration() -> bool:
    # Path.home raises if there is no home directory.
    home_directory = Path(os.path.expanduser("~"))  # noqa: PTH111
    configuration_directories = (
        Path(os.environ.get("XDG_CONFIG_HOME") or home_directory / ".config", "matplotlib"),
        Path(os.environ.get("LOCALAPPDATA") or home_directory, "matplotlib"),
        home_directory / ".matplotlib",
    )
    return any(directory.is_dir() for directory in configuration_directories)
