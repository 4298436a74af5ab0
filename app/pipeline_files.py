"""Pipeline files: a flow's options as commented YAML."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..core.config.checking import validated
from ..core.config.pipelines import CONFIGS, PipelineConfig
from ..core.errors import InputError, listed, quoted, suggestion
from ..storage.relative_paths import anchored
from .flags import by_reference, help_of


@dataclass(frozen=True)
class PipelineFile:
    """A parsed pipeline file: a flow's configuration, and when to run it."""

    config: PipelineConfig
    # For `sluicegate up`: a cron expression or a number of seconds; its time zone; a pipeline whose `clean`
    # triggers it.
    schedule: str | None = None
    timezone: str | None = None
    after: str | None = None

    @property
    def timing(self) -> str:
        """When the pipeline runs, in words."""
        cron = f'at "{self.schedule}" {self.timezone or "UTC"}'
        schedule = self.schedule and (f"every {self.schedule} seconds" if self.schedule.isdecimal() else cron)
        return ", and ".join(filter(None, [schedule, self.after and f"after {self.after}"])) or "by hand"


def read_pipeline(path: Path, overrides: dict[str, Any]) -> PipelineFile:
    """Read and validate a pipeline file. Relative paths in it are relative to its folder."""
    from ..storage.yaml_files import read_yaml

    data = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(
            f"{path} must hold options, such as `flow: clean`. `sluicegate init SOURCE` writes such a file."
        )
    flow = str(data.pop("flow", "clean"))
    timing = {key: str(value) for key in ("schedule", "timezone", "after") if (value := data.pop(key, None))}
    if flow not in CONFIGS:
        raise InputError(
            f"{path}: there is no flow {quoted(flow)}.{suggestion(flow, CONFIGS)} Choose from {listed(CONFIGS)}."
        )
    data = {key: value for key, value in data.items() if value is not None}
    for key in PipelineConfig.paths:
        if isinstance(value := data.get(key), str) and value:
            data[key] = anchored(by_reference(value), path.resolve().parent)
    if isinstance(data.get("notify"), str):
        data["notify"] = by_reference(data["notify"], whole=True)
    return PipelineFile(validated(CONFIGS[flow], data | overrides, str(path)), **timing)


def pipeline_text(config: PipelineConfig) -> str:
    """Render a pipeline file with every option and its description. Defaults are commented out."""
    lines = [
        f"# {config.__doc__}",
        f"flow: {config.flow}",
        "",
        "# When `sluicegate up` runs it, as a cron expression or a number of seconds.",
        '# schedule: "0 2 * * *"',
        "# timezone: UTC",
        "",
        "# Under `sluicegate up`, also run it whenever this pipeline's clean finishes.",
        "# after: orders",
    ]
    return "\n".join([*lines, *_option_lines(config, "")]) + "\n"


def _option_lines(options: BaseModel, indent: str) -> list[str]:
    lines = []
    for name, field in sorted(type(options).model_fields.items(), key=lambda item: item[0] == "read"):
        value = getattr(options, name)
        if isinstance(value, BaseModel):
            lines += ["", f"# {value.__doc__}", f"{name}:", *_option_lines(value, "  ")[1:]]
            continue
        off = "# " if value == field.default else ""
        lines += [
            "",
            f"{indent}# {help_of(name, field)}",
            f"{indent}{off}{name}: {json.dumps(value, ensure_ascii=False)}",
        ]
    return lines
