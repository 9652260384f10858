"""Batches of rows, and their columns as tensors."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from . import _native

# DLPack's numbers for devices and for kinds of number.
CPU, CUDA = 1, 2
SIGNED, UNSIGNED, FLOAT = 0, 1, 2


def tensor_type(kind: pa.DataType) -> tuple[int, int, tuple[int, ...]] | None:
    """The DLPack code and bits of a column's values, and the sizes of the lists around them."""
    if isinstance(kind, pa.BaseExtensionType):
        return tensor_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return tensor_type(kind.index_type)
    if pa.types.is_fixed_size_list(kind):
        item = tensor_type(kind.value_type)
        return item and (item[0], item[1], (kind.list_size, *item[2]))
    if pa.types.is_unsigned_integer(kind):
        return UNSIGNED, kind.bit_width, ()
    if pa.types.is_floating(kind):
        return FLOAT, kind.bit_width, ()
    if pa.types.is_signed_integer(kind) or (pa.types.is_temporal(kind) and not pa.types.is_interval(kind)):
        return SIGNED, kind.bit_width, ()
    return None


class Column:
    """One column of a batch. Pass it to `from_dlpack` in PyTorch, JAX, CuPy or NumPy; nothing is copied.

    A fixed-size list gives one more dimension. A dictionary gives its indices, and a time its count of units.
    """

    def __init__(self, batch: object, index: int, field: pa.Field, device: tuple[int, int]) -> None:
        self._batch, self._index, self._device = batch, index, device
        self.field = field

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: object = None,  # A batch is complete when it is handed over, so no stream has to wait.
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        name = self.field.name
        if copy or (dl_device is not None and tuple(dl_device) != self._device):
            raise BufferError(f"column {name!r} can only be shared where it is. Copy or move the tensor afterwards.")
        if not (kind := tensor_type(self.field.type)):
            raise BufferError(f"column {name!r} is {self.field.type}, which no tensor holds. Read it through Arrow.")
        capsule = _native.to_dlpack(self._batch, self._index, *kind, max_version is not None and max_version[0] >= 1)
        if capsule is None:
            raise BufferError(f"column {name!r} has nulls, which no tensor holds. Filter them with IS NOT NULL.")
        return capsule


class Batch:
    """Some rows of a scan. Its memory lasts as long as it, or any tensor or array made from it."""

    def __init__(self, native: object, num_rows: int, schema: pa.Schema, device: tuple[int, int]) -> None:
        self._native, self._device = native, device
        self.num_rows = num_rows
        self.schema = schema

    def __len__(self) -> int:
        return self.num_rows

    def keys(self) -> list[str]:
        """The columns' names, so `dict(batch)` works."""
        return list(self.schema.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, name: str) -> Column:
        if not (found := self.schema.get_all_field_indices(name)):
            raise KeyError(f"the batch has no column {name!r}. It has {self.keys()}.")
        return Column(self._native, found[0], self.schema.field(found[0]), self._device)

    def __arrow_c_device_array__(self, requested_schema: object = None, **options: Any) -> tuple[object, object]:
        refuse_options(options)
        return self.schema.__arrow_c_schema__(), _native.device_array(self._native)


def refuse_options(options: dict[str, Any]) -> None:
    """As Arrow's PyCapsule interface asks, for keywords that it may gain."""
    if unknown := [name for name, value in options.items() if value is not None]:
        raise NotImplementedError(f"unsupported options: {unknown}")
