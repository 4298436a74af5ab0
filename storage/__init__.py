"""All input and output: sources, outputs, the workspace and the model registry."""

from typing import TYPE_CHECKING

from ..core.lazy import exports

if TYPE_CHECKING:
    from .sources import read_table
    from .workspace import load_model

__all__ = ["load_model", "read_table"]
__getattr__ = exports(__name__, load_model="workspace", read_table="sources")
