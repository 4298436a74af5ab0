"""YAML files that people write."""

import re
from pathlib import Path
from typing import Any

import yaml

from ..core.errors import InputError, quoted

NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


def read_yaml(path: Path, as_text: bool = False) -> Any:
    """With `as_text`, each value is the text that was typed. A key that is there twice is refused."""

    base: Any = yaml.BaseLoader if as_text else yaml.SafeLoader

    class Loader(base):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            keys = [key.value for key, _ in node.value]
            if repeats := [key for place, (key, _) in enumerate(node.value) if key.value in keys[:place]]:
                raise yaml.MarkedYAMLError(
                    None, None, f"{quoted(repeats[0].value)} is there twice", repeats[0].start_mark
                )
            return super().construct_mapping(node, deep)

    try:
        return Loader(path.read_bytes()).get_single_data()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path} is not valid YAML{line}: {getattr(error, 'problem', 'it is not text')}.") from None


def yaml_line(value: Any) -> str:
    """As `read_yaml` reads it back as text. Only a number that is spelt as YAML would goes without quotes."""

    class Dumper(yaml.SafeDumper):
        def represent_str(self, data: str) -> yaml.ScalarNode:
            kind = ("float" if "." in data else "int") if NUMBER.fullmatch(data) else "str"
            return self.represent_scalar(f"tag:yaml.org,2002:{kind}", data, None if data.isprintable() else '"')

    Dumper.add_representer(str, Dumper.represent_str)
    options: Any = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True, "width": 1 << 30}
    return yaml.dump([value], Dumper=Dumper, **options).strip()[1:-1]
