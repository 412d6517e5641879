"""Hollow CUDA tensors: exact in shape, type and lifetime, with no GPU behind them.

A tensor asked for on CUDA is made in untouched host memory and remembered as being on the device. An operation on
large tensors runs on the meta device for its shapes alone. Small ones really run, so expert maps and scales hold the
values that vLLM goes on to test.
"""

import importlib
import mmap
import weakref
from typing import Any

from . import gaps
from .allocator import Allocator

torch: Any = importlib.import_module("torch")
tree: Any = importlib.import_module("torch.utils._pytree")
dispatch: Any = importlib.import_module("torch.utils._python_dispatch")

SMALL = 1 << 15  # elements
MAP_NORESERVE = 0x4000
HOST, META, CUDA = torch.device("cpu"), torch.device("meta"), torch.device("cuda:0")
# The names under which a move to CUDA, and one from it, travel from the function mode down to the dispatch mode.
POSED, LEAVING = torch.device("cpu:1"), torch.device("cpu:2")
CUBLAS_OPERATORS = {"aten::mm", "aten::bmm", "aten::addmm", "aten::baddbmm", "aten::mv", "aten::dot"}
# The methods and functions whose answer in Python depends on a tensor's values.
VALUE_READS = {"item", "tolist", "numpy", "equal", "allclose", "__bool__", "__int__", "__float__", "__index__"}
VALUE_READS |= {"__contains__", "nonzero", "unique", "masked_select"}

allocator = Allocator()
live = allocator.live
known_shapes: dict[Any, Any] = {}


def storage_key(tensor: Any) -> int:
    with torch._C.DisableTorchFunction():
        return int(tensor.untyped_storage()._cdata)


def on_device(tensor: Any) -> bool:
    return storage_key(tensor) in live


def remember(tensor: Any, takes_bytes: bool = True) -> None:
    storage = tensor.untyped_storage()
    if storage._cdata not in live and not tensor.is_meta:
        weakref.finalize(storage, allocator.remove, storage._cdata)
        allocator.add(storage._cdata, storage.nbytes() if takes_bytes else 0)


def hollow(like: Any) -> Any:
    """Host memory that is never reserved, so a model of any size fits."""
    size = like.untyped_storage().nbytes()
    if like.numel() <= SMALL:
        storage = torch.zeros(size, dtype=torch.uint8, device=HOST).untyped_storage()
    else:
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE)
        storage = torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()
    return torch.empty(0, dtype=like.dtype, device=HOST).set_(storage, like.storage_offset(), like.shape, like.stride())


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [tensor for part in parts for tensor in tensors_in(part)]


def signature(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.stride()
    if isinstance(value, list | tuple):
        return tuple(map(signature, value))
    return type(value), value  # 1 and 1.0 are equal, but give results of different types


def to_meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META)


def shapes_of(func: Any, args: Any, kwargs: Any) -> Any:
    """Remembered, because the meta device is slow and every expert of every layer asks the same."""
    key = func, signature(args), signature(tuple(kwargs.items()))
    if key not in known_shapes:
        args, kwargs = tree.tree_map_only(torch.Tensor, to_meta, (args, kwargs))
        known_shapes[key] = func(*args, **(kwargs | {"device": META} if "device" in kwargs else kwargs))
    return known_shapes[key]


def run(func: Any, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
    builtin = func.namespace in ("aten", "prims")
    small = builtin and all(tensor.numel() <= SMALL for tensor in inputs)
    if func._schema.is_mutable:
        if small or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        if func is torch.ops.aten.copy_.default:
            args[1].expand(args[0].shape)  # a shard of the wrong shape must still fail
        return kwargs.get("out", args[0]) if func._schema.returns else None
    if not builtin and not inputs:
        return gaps.watched(func, f"the operator {func}")(*args, **kwargs)
    try:
        shapes = shapes_of(func, args, kwargs)
    except (NotImplementedError, RuntimeError):
        if not builtin:
            gaps.note(f"the operator {func} needs a GPU")
            raise
        return func(*args, **kwargs)  # the result's shape depends on the data
    if small and all(tensor.numel() <= SMALL for tensor in tensors_in(shapes)) and "empty" not in func.__name__:
        try:
            return func(*args, **kwargs)
        except (NotImplementedError, RuntimeError):
            pass  # the host has no kernel for this type
    return hollow(shapes) if isinstance(shapes, torch.Tensor) else tree.tree_map_only(torch.Tensor, hollow, shapes)


class Operations(dispatch.TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.is_view or func.namespace == "c10d":
            return func(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            inputs, device = tensors_in((args, kwargs)), kwargs.get("device")
            if device == META or (device is None and any(tensor.is_meta for tensor in inputs)):
                return func(*args, **kwargs)
            posed = device == POSED or (device != LEAVING and any(map(on_device, inputs)))
            result = run(func, args, kwargs | {"device": HOST} if device else kwargs, inputs)
            for tensor in tensors_in(result) if posed and not func._schema.is_mutable else []:
                remember(tensor)
            if posed and func._schema.name in CUBLAS_OPERATORS:
                kib = 32768 if torch.cuda.get_device_capability()[0] >= 9 else 8320
                allocator.keep("cuBLAS's workspace", kib << 10)
            return result


def is_cuda(device: Any) -> bool:
    return isinstance(device, int) or str(device).startswith("cuda")


def move(tensor: Any, device: Any, dtype: Any, copy: bool) -> Any:
    """Tensor.to, which copies only where the device or the type changes."""
    if is_cuda(device) == on_device(tensor):
        return tensor.to(dtype or tensor.dtype, copy=copy)
    return tensor.to(POSED if is_cuda(device) else LEAVING, dtype or tensor.dtype, copy=True)


def mapped(tensor: Any) -> Any:
    """Host memory that the device addresses: a CUDA tensor that takes none of its bytes."""
    view = tensor.to(LEAVING, copy=True)
    remember(view, takes_bytes=False)
    return view


class Devices(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name == "__get__":
            answer = {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(func.__self__.__name__)
            return answer if answer is not None and on_device(args[0]) else func(*args)
        if name in VALUE_READS:
            gaps.note_value_read()
        if name in ("cuda", "cpu"):
            return move(args[0], name, None, False)
        if name == "get_cuda_view_from_cpu_tensor":
            return mapped(args[0])
        if name == "pin_memory":
            return args[0]
        if name == "is_pinned":
            return True
        if name == "to":
            options = {key: value for key, value in kwargs.items() if key != "copy"}
            device, dtype, _, _ = torch._C._nn._parse_to(*args[1:], **options)
            if len(args) > 1 and isinstance(args[1], torch.Tensor) and on_device(args[1]):
                device = CUDA
            if device not in (None, META):
                return move(args[0], device, dtype, kwargs.get("copy", False))
        if kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        if name == "_parse_to" or not is_cuda(kwargs.get("device")):
            return func(*args, **kwargs)
        result = func(*args, **kwargs | {"device": POSED})
        with torch._C.DisableTorchFunction():
            for tensor in tensors_in(result):
                remember(tensor)
        return result
