"""Pipeline files: a flow's options as commented YAML."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..core.config.pipelines import CONFIGS, PipelineConfig
from ..core.config.problems import validated
from ..core.errors import InputError, listed, quoted, suggestion
from .flags import by_reference, choices_of


@dataclass(frozen=True)
class PipelineFile:
    config: PipelineConfig
    schedule: str | None = None


def read_pipeline(path: Path, overrides: dict[str, Any]) -> PipelineFile:
    """Relative paths in the file are relative to its folder."""
    import yaml

    try:
        data = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path} is not valid YAML{line}: {getattr(error, 'problem', 'it is not text')}.") from None
    if not isinstance(data, dict):
        raise InputError(
            f"{path} must hold options, such as `flow: clean`. `sluicegate init SOURCE` writes such a file."
        )
    flow, schedule = str(data.pop("flow", "clean")), data.pop("schedule", None)
    if flow not in CONFIGS:
        raise InputError(
            f"{path}: there is no flow {quoted(flow)}.{suggestion(flow, CONFIGS)} Choose from {listed(CONFIGS)}."
        )
    data = {key: value for key, value in data.items() if value is not None}
    for key in PipelineConfig.paths:
        if isinstance(value := data.get(key), str) and value:
            data[key] = (
                by_reference(value)
                if "://" in value or value.startswith("${")
                else str(path.resolve().parent / Path(value).expanduser())
            )
    return PipelineFile(validated(CONFIGS[flow], data | overrides, str(path)), schedule and str(schedule))


def pipeline_text(config: PipelineConfig) -> str:
    """Every option with its description. Those at their default are commented out."""
    lines = [
        f"# {config.__doc__}",
        f"flow: {config.flow}",
        "",
        "# When `sluicegate up` runs it, as a cron expression.",
        '# schedule: "0 2 * * *"',
    ]
    return "\n".join([*lines, *_option_lines(config, "")]) + "\n"


def _option_lines(options: BaseModel, indent: str) -> list[str]:
    lines = []
    for name, field in sorted(type(options).model_fields.items(), key=lambda item: item[0] == "read"):
        value = getattr(options, name)
        if isinstance(value, BaseModel):
            lines += ["", f"# {value.__doc__}", f"{name}:", *_option_lines(value, "  ")[1:]]
            continue
        choices = (
            f" One of: {' '.join(choices)}" if (choices := choices_of(field.annotation)) and name != "criterion" else ""
        )
        off = "# " if value == field.default else ""
        lines += [
            "",
            f"{indent}# {field.description}{choices}",
            f"{indent}{off}{name}: {json.dumps(value, ensure_ascii=False)}",
        ]
    return lines
