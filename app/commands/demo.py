"""All four flows on example data."""

from ...core.config.pipelines import AnomalyConfig, CleanConfig, PredictorConfig, RecommenderConfig
from ..flags import Json, WorkspaceFolder
from ..printing import show, show_json


def demo(workspace: WorkspaceFolder = None, as_json: Json = False) -> None:
    """Run all four flows on example data, and see one batch blocked."""
    import shlex

    from ...storage.workspace import Workspace
    from ..flow_runner import flow_runner

    space = Workspace.at(workspace)
    folder, results = space.home / "examples", []
    with flow_runner(space) as run_flow:
        from ...data.generate import write_examples

        write_examples(folder)
        stages = [
            ("Clean a day of orders.", CleanConfig, "orders-2026-03-01.csv", {}),
            ("The next day's export has its prices in cents.", CleanConfig, "orders-2026-03-02.csv", {}),
            ("Learn what a healthy pump looks like.", AnomalyConfig, "pumps.csv", {"label": "fault"}),
            ("Learn which films to recommend.", RecommenderConfig, "ratings.csv", {"items": str(folder / "films.csv")}),
            ("Learn which customers leave.", PredictorConfig, "customers.csv", {"target": "churned"}),
        ]
        for number, (story, model, file, options) in enumerate(stages, 1):
            show(f"\n{number}. {story}", error=as_json)
            source = str(folder / file)
            name = f"demo-{model(source=source, **options).pipeline}"
            results.append(
                result := run_flow(model(source=source, name=name, workspace=space.root, force=True, **options))
            )
            show(f"=> {result.message}", f"   {result.report}", error=as_json)
    if as_json:
        return show_json(
            results[-1].model_dump(mode="json") | {"runs": [result.model_dump(mode="json") for result in results]}
        )
    where = f" --workspace {shlex.quote(workspace)}" if workspace else ""
    pumps = shlex.quote(str(folder / "pumps.csv"))
    tries = [
        "report demo-customers",
        "status",
        "contract show demo-orders",
        f"score demo-pumps {pumps}",
        "recommend demo-ratings --user 7",
        "up",
        "clean YOUR_FILE.csv",
    ]
    return show("", "Open a report in a browser, or try:", *(f"  sluicegate {command}{where}" for command in tries))
