"""Content hashes of code, for cache keys.

The hash of a class covers bytecode, not source files: a class from a notebook has no source file, and a file can
be edited after it was imported.
"""

import dis
import hashlib
import importlib.util
import inspect
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

LIBRARY_DIRECTORIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
SCALAR_TYPES = (type(None), type(...), bool, int, float, complex, str, bytes)
IGNORED_CLASS_ATTRIBUTES = frozenset(
    {
        "__annotate_func__",
        "__annotations__",
        "__annotations_cache__",
        "__dataclass_fields__",
        "__dict__",
        "__doc__",
        "__firstlineno__",
        "__module__",
        "__slotnames__",
        "__weakref__",
        "_abc_impl",
    }
)
"""Metadata and interpreter caches, which can differ between processes for identical behavior."""


def compute_class_hash(cls: type) -> str:
    """Hash a class with the code and the values that it references.

    This covers base classes, class attributes, methods, default arguments, closures, and the globals that the
    methods read, recursively. Installed libraries contribute their names and versions.

    Args:
        cls: The class to hash. It needs no source file.

    Returns:
        A hexadecimal SHA-256 digest that is equal across processes for an unchanged class.
    """
    return _Hasher(cls.__module__.partition(".")[0]).compute_hash(cls)


@cache
def compute_package_hash() -> str:
    """Hash the source of worldmodel_env. Unlike its version number, this also distinguishes two commits."""
    source_paths = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in source_paths)).hexdigest()


class _Hasher:
    """Hashes an object graph. `user_package` is traversed even if it is installed in site-packages."""

    def __init__(self, user_package: str) -> None:
        self.user_package = user_package
        # Each entry references its object, so that the id is not reused.
        self.cache: dict[int, tuple[object, str]] = {}

    def compute_hash(self, value: object) -> str:
        if type(value) in SCALAR_TYPES:
            return hashlib.sha256(repr(value).encode()).hexdigest()
        if id(value) not in self.cache:
            self.cache[id(value)] = (value, "cycle")
            hashes = [self.compute_hash(component) for component in self._list_components(value)]
            digest = hashlib.sha256(" ".join([type(value).__name__, *hashes]).encode())
            self.cache[id(value)] = (value, digest.hexdigest())
        return self.cache[id(value)][1]

    def _list_components(self, value: Any) -> list[object]:
        match value:
            case type():
                return self._list_class_components(value)
            case FunctionType():
                return self._list_function_components(value)
            case CodeType():
                names = [value.co_names, value.co_varnames, value.co_freevars]
                return [value.co_code, value.co_exceptiontable, value.co_consts, *names]
            case ModuleType():
                return [value.__name__, _get_package_version(value.__name__)]
            case MethodType():
                return [value.__func__, value.__self__]
            case property():
                return [value.fget, value.fset]
            case cached_property():
                return [value.func]
            case torch.Tensor():
                elements = value.detach().cpu().to_dense().flatten().contiguous()
                return [str(value.dtype), tuple(value.shape), elements.view(torch.uint8).numpy()]
            case np.ndarray() if not value.dtype.hasobject:
                return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
            case set() | frozenset():
                return [*sorted(self.compute_hash(element) for element in value)]
            case Mapping():
                return [*value.items()]
            case list() | tuple():
                return [*value]
            case _:
                return _list_instance_components(value)

    def _list_class_components(self, cls: type) -> list[object]:
        if self._is_library_module(cls.__module__):
            return [cls.__module__, cls.__qualname__, _get_package_version(cls.__module__)]
        names = sorted(vars(cls).keys() - IGNORED_CLASS_ATTRIBUTES)
        return [cls.__qualname__, cls.__bases__, {name: vars(cls)[name] for name in names}]

    def _list_function_components(self, function: FunctionType) -> list[object]:
        closure_values = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                closure_values.append(cell.cell_contents)
        # functools.wraps overwrites __module__, but not the globals.
        module_name = function.__globals__.get("__name__", "")
        if self._is_library_module(module_name):
            wrapped = getattr(function, "__wrapped__", closure_values)
            return [module_name, function.__qualname__, _get_package_version(module_name), wrapped]

        instructions = list(_iterate_instructions(function.__code__))
        global_names = {name for opname, name in instructions if opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        global_values = {name: function.__globals__.get(name) for name in sorted(global_names)}
        defaults = [function.__defaults__, function.__kwdefaults__]
        # A module's attribute is read by name, either as `module.name` or as `getattr(module, "name")`.
        names = sorted({name for _, name in instructions})
        candidates = [*global_values.values(), *closure_values, *(function.__defaults__ or ())]
        modules = [value for value in candidates if isinstance(value, ModuleType)]
        modules += self._import_local_modules(function, instructions)
        return [function.__code__, defaults, closure_values, global_values, self._list_attributes(modules, names)]

    def _import_local_modules(self, function: FunctionType, instructions: list[tuple[str, str]]) -> list[ModuleType]:
        """Import the user modules that `function` imports in its body, as its first call would."""
        imported_names = [name for opname, name in instructions if opname == "IMPORT_FROM"]
        levels = range(1, function.__globals__.get("__name__", "").count(".") + 2)
        modules = []
        for name in (name for opname, name in instructions if opname == "IMPORT_NAME"):
            # The instruction does not hold the level of a relative import, so every level is tried.
            for level in (0, *levels):
                with suppress(ImportError, ValueError, KeyError):
                    package = function.__globals__.get("__package__")
                    absolute_name = importlib.util.resolve_name("." * level + name, package)
                    if not self._is_library_module(absolute_name):
                        modules.append(__import__(absolute_name))
                        modules.append(__import__(absolute_name, fromlist=imported_names))
        return modules

    def _list_attributes(self, modules: list[ModuleType], names: list[str]) -> list[object]:
        """List the attributes `names` of the user modules among `modules`, and of their submodules."""
        attributes: list[object] = []
        pending = list(dict.fromkeys(modules))
        for module in pending:
            if self._is_library_module(module.__name__):
                continue
            for name in names:
                value = vars(module).get(name)
                if isinstance(value, ModuleType):
                    if value not in pending:
                        pending.append(value)
                elif value is not None:
                    attributes.append((name, value))
        return attributes

    def _is_library_module(self, module_name: str) -> bool:
        package_name = module_name.partition(".")[0]
        if package_name in (self.user_package, "__main__", ""):
            return False
        if package_name in sys.modules:
            spec = getattr(sys.modules[package_name], "__spec__", None)
        else:
            spec = importlib.util.find_spec(package_name) if package_name.isidentifier() else None
        if spec is None:
            return False
        if spec.origin in ("built-in", "frozen"):
            return True
        locations = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
        return any(Path(path).is_relative_to(directory) for path in locations for directory in LIBRARY_DIRECTORIES)


def _iterate_instructions(code: CodeType) -> Iterator[tuple[str, str]]:
    """Yield (opname, argument) for each instruction with a string argument, including those of nested functions."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _iterate_instructions(instruction.argval)
        elif isinstance(instruction.argval, str):
            yield instruction.opname, instruction.argval


def _list_instance_components(value: Any) -> list[object]:
    """List the state that pickle would store, or the attributes of an object that cannot be pickled."""
    if inspect.getattr_static(value, "__wrapped__", None) is not None:  # staticmethod, classmethod, functools.cache
        return [type(value), value.__wrapped__]
    try:
        reduced = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    except TypeError, RuntimeError, pickle.PicklingError:
        return [type(value), getattr(value, "__dict__", None)]
    if isinstance(reduced, str):
        return [type(value), reduced]
    item_lists = [list(items or ()) for items in reduced[3:5]]
    return [type(value), *reduced[:3], *item_lists]


def _get_package_version(module_name: str) -> str:
    package = sys.modules.get(module_name.partition(".")[0])
    return str(getattr(package, "__dict__", {}).get("__version__"))
