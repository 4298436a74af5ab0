"""The `sluicegate` command. Exit codes: 0 done, 1 our bug, 2 bad usage or input, 3 blocked, 4 not promoted."""

import os
import sys
import traceback

import typer

from ..core.errors import InputError, follows_an_interrupt
from .commands import (
    backtesting,
    checking,
    contracts,
    demo,
    episodes,
    inspecting,
    models,
    pipelines,
    recommending,
    reporting,
    scoring,
    selecting,
    services,
)
from .printing import show, show_json

STOPPED = "Stopped. Nothing is left half-written."
SETTINGS = {
    "rich_markup_mode": None,
    "no_args_is_help": True,
    "add_completion": False,
    "pretty_exceptions_enable": False,
}

app = typer.Typer(
    help="Clean tables and retrain models behind a data gate.",
    context_settings={"help_option_names": ["-h", "--help"]},
    **SETTINGS,
)
train = typer.Typer(help="Retrain a model, and promote it unless it is worse.", **SETTINGS)
contract = typer.Typer(help="Show or export a pipeline's contract, or decide on a block.", **SETTINGS)

for command in (
    *(
        demo.demo,
        inspecting.inspect,
        checking.check,
        backtesting.backtest,
        selecting.select,
        pipelines.clean,
        pipelines.init,
        pipelines.run,
    ),
    *(scoring.score, recommending.recommend, pipelines.monitor, models.status, reporting.report),
    *(
        models.promote,
        models.dismiss,
        models.rollback,
        episodes.episodes,
        contracts.forget,
        services.up,
        services.serve,
    ),
):
    app.command()(command)
for command in (pipelines.anomaly, pipelines.recommender, pipelines.predictor):
    train.command()(command)
for command in (contracts.show, contracts.export, contracts.accept, contracts.reject, contracts.undo):
    contract.command()(command)
app.add_typer(train, name="train")
app.add_typer(contract, name="contract")


def _fail(message: str, code: int) -> int:
    show(f"Error: {message}" if code == 2 and not message.startswith("Usage") else message, error=True)
    if "--json" in sys.argv:
        show_json({"status": "error", "message": message})
    return code


def dispatch() -> int:
    """Run the command, and turn any error into a message and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # pyright: ignore[reportAttributeAccessIssue]
    try:
        code = app(prog_name="sluicegate", standalone_mode=False) or 0
        return _fail(STOPPED, code) if code == 130 else code
    except InputError as error:
        return _fail(str(error), 2)
    except KeyboardInterrupt, typer.Abort:
        return _fail(STOPPED, 130)
    except BrokenPipeError:
        return 0
    except Exception as error:
        if follows_an_interrupt(error):
            return _fail(STOPPED, 130)
        if (usage := getattr(error, "format_message", None)) is not None:
            return _fail(usage(), 2)
        traceback.print_exc()
        return _fail("This is a bug in sluicegate. Please report it with the lines above.", 1)


def main() -> None:
    code = dispatch()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        # Everything is on disk, and taking Prefect, SciPy and their threads apart would cost most of a second.
        os._exit(code)
