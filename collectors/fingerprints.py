"""Hashes the code and parameters of an env or a policy, to detect changes where a replay cannot."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np

type Fingerprint = dict[str, str]
"""Maps the hash of an attribute path to the hash of its value, so it discloses neither."""

MAX_DEPTH = 6
"""Maximum number of references that are followed from the env or the policy."""

MAX_ENTRIES = 1000
"""A value with more entries is hashed as one entry, which bounds the size of an episode's header."""

PROJECT_PACKAGES = ("collectors", "planners", "worldmodel", "worldmodel_env")


def compute_fingerprint(source: Any) -> Fingerprint:
    """Hash the user code, closures, globals and attributes that `source` refers to.

    Args:
        source: A policy, or an env that has not been reset.
    """
    entries = _iterate_entries(source, path="", depth=MAX_DEPTH, visits={})
    return {_hash_text(path): _hash_text(description) for path, description in entries}


def find_changed_keys(first: Fingerprint, second: Fingerprint) -> set[str]:
    """Return the keys that have different values in two fingerprints.

    Other keys are ignored: an added or removed key either changes its parent's value or is state.
    """
    return {key for key in first.keys() & second.keys() if first[key] != second[key]}


class _Node(NamedTuple):
    """An object in the reference graph."""

    description: str
    """Describes the object without its members, and without memory addresses or line numbers."""

    members: Mapping[Any, Any] = {}


class _Visit(NamedTuple):
    value: Any
    """Keeps the object alive, so that its id is not reused."""

    path: str
    depth: int


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]


def _iterate_entries(value: Any, path: str, depth: int, visits: dict[int, _Visit]) -> Iterator[tuple[str, str]]:
    """Yield (path, description) for `value` and its members, following up to `depth` references."""
    if depth < 0:
        return
    visit = visits.get(id(value))
    if visit is not None and visit.depth >= depth:
        yield path, f"same as {visit.path}"
        return
    try:
        node = _inspect_value(value)
    except Exception:  # Introspection runs user code, whose errors must not prevent recording.
        node = _Node(type(value).__name__)
    if node.members:
        visits[id(value)] = _Visit(value, path, depth)

    entries: list[tuple[str, str]] = []
    for name, member in node.members.items():
        # An env may have any number of wrappers, so they do not count toward the depth.
        is_wrapped_env = isinstance(value, gymnasium.Wrapper) and name == "env"
        member_depth = depth if is_wrapped_env else depth - 1
        entries += _iterate_entries(member, f"{path}/{name}", member_depth, visits)
    if isinstance(value, list | tuple) or len(entries) > MAX_ENTRIES:
        yield path, node.description + _hash_text(repr(sorted(entries)))
    else:
        yield path, node.description
        yield from entries


def _inspect_value(value: Any) -> _Node:
    torch = sys.modules.get("torch")
    match value:
        case None | int() | float() | complex() | str() | bytes() | range() | PurePath() | np.generic():
            return _Node(repr(value))
        case np.ndarray() if not value.dtype.hasobject:
            return _Node(hashlib.sha256(value.tobytes()).hexdigest())
        case _ if torch is not None and isinstance(value, torch.Tensor):
            return _inspect_value(value.detach().cpu().double().numpy())
        case _ if torch is not None and isinstance(value, torch.nn.Module):
            weight_hashes = [_inspect_value(tensor).description for tensor in value.state_dict().values()]
            return _Node(repr([weight_hashes, repr(value)]), _get_attributes(value))
        case list() | tuple():
            return _Node("sequence", dict(enumerate(value)))
        case set() | frozenset():
            return _Node(repr(sorted(_inspect_value(element).description for element in value)))
        case dict():
            members = {_inspect_value(key).description: member for key, member in value.items()}
            return _Node(repr(sorted(members)), members)
        case ModuleType():
            return _Node(value.__name__)
        case partial():
            return _Node("partial", {"function": value.func, "args": value.args, "keywords": value.keywords})
        case MethodType():
            return _Node("method", {"function": value.__func__, "self": value.__self__})
        case property():
            return _inspect_value(value.fget)
        case staticmethod() | classmethod():
            return _inspect_value(value.__func__)
        case FunctionType():
            return _inspect_function(value)
        case type():
            return _inspect_class(value)
        case _:
            return _Node(type(value).__name__, _get_attributes(value))


def _inspect_class(cls: type) -> _Node:
    attributes: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if _is_user_module(base.__module__):
            attributes.update(vars(base))
    # The omitted attributes are documentation, or caches that Python and pickle fill on first use.
    members = {
        name: attribute
        for name, attribute in attributes.items()
        if callable(attribute) or not name.startswith(("__", "_abc_"))
    }
    return _Node(f"{cls.__name__} {sorted(members)}", members)


def _get_attributes(instance: Any) -> dict[str, Any]:
    attributes = dict(getattr(instance, "__dict__", {}))
    if _is_user_module(type(instance).__module__) or isinstance(instance, gymnasium.Env):
        return attributes | {"__class__": type(instance)}
    # The internals of a library object, such as a logger or a simulator, are unbounded. Keep only
    # its public scalars and, for an RL agent, its policy network.
    parameters = {
        name: value
        for name, value in attributes.items()
        if isinstance(value, int | float | str) and not name.startswith("_")
    }
    if "policy" in attributes:
        parameters["policy"] = attributes["policy"]
    return parameters


def _inspect_function(function: FunctionType) -> _Node:
    members: dict[str, Any] = {"__defaults__": function.__defaults__, "__kwdefaults__": function.__kwdefaults__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            members[name] = cell.cell_contents
        except ValueError:  # The variable is not assigned yet.
            members[name] = None
    if not _is_user_module(function.__module__):
        return _Node(function.__qualname__, members)
    description, names = _describe_code(function.__code__)
    return _Node(description, _get_referenced_globals(function, names) | members)


def _get_referenced_globals(function: FunctionType, names: list[str]) -> dict[str, Any]:
    """Look up `names` in the function's globals, and in the user modules among those."""
    global_values = {name: function.__globals__[name] for name in names if name in function.__globals__}
    module_values: dict[str, Any] = {}
    for global_name, value in global_values.items():
        if isinstance(value, ModuleType) and _is_user_module(value.__name__):
            namespace = vars(value)
            module_values |= {f"{global_name}.{name}": namespace[name] for name in names if name in namespace}
    return global_values | module_values


def _describe_code(code: CodeType) -> tuple[str, list[str]]:
    """Return the bytecode with its constants, and the global and attribute names that it uses."""
    descriptions = [code.co_code.hex(), *code.co_names]
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            nested_description, nested_names = _describe_code(constant)
            descriptions.append(nested_description)
            names += nested_names
        elif isinstance(constant, frozenset):  # Its repr depends on the process's hash seed.
            descriptions.append(_inspect_value(constant).description)
        else:
            descriptions.append(repr(constant))
    return repr(descriptions), names


def _is_user_module(module_name: str | None) -> bool:
    module_name = module_name or ""
    package_name = module_name.partition(".")[0]
    if package_name in PROJECT_PACKAGES or package_name in sys.stdlib_module_names:
        return False
    file_name = getattr(sys.modules.get(module_name), "__file__", None) or ""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file_name).parts)
    return package_name == "__main__" or not is_installed
