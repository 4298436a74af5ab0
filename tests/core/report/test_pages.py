"""Each kind of page, in a real browser."""

import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.report.markdown import table
from sluicegate.core.report.plots import new_axes, picture

HOSTILE = '<img src="http://example.org/x" onerror="window.ran=1"> $_$'


def open_at_phone_width(page, path):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(Path(path).as_uri())
    assert not page.errors and not page.outside and not page.evaluate("window.ran")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.src.startsWith('data:'))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    return page.inner_text("body")


def test_each_model_has_its_evidence_and_the_workspace_links_to_it(page, cli, live):
    expected = {
        "pumps": ["Precision and recall", "Contours", "before and after", "most abnormal"],
        "churn": [
            "Learning curve",
            "Validation curve",
            "Remedies",
            "Confusion matrix",
            "Precision against recall",
            "path of the",
            "100%",
            "Measured on",
            "training rows that were held out",
            "False alarms",
        ],
        "films": ["NDCG@10", "coverage", "diversity", "freshness", "turnover", "because you liked"],
    }
    for name, words in expected.items():
        text = open_at_phone_width(page, cli("report", name).out.strip())
        assert [word for word in ["Promoted", "Next:", *words] if word not in text] == []
    open_at_phone_width(page, cli("report").out.strip())
    page.locator("section").filter(has_text="pumps").get_by_role("link").first.click()
    assert page.title() == "pumps: ok" and "SOURCE --workspace /" in page.inner_text("header")


def test_markup_in_names_and_cells_stays_text(page, run, saved, cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            HOSTILE: rng.normal(50, 5, 300),
            "价格": rng.normal(9, 1, 300),
            "kind": rng.choice([HOSTILE, "</td></script>"], 300),
        }
    )
    frame.loc[5, HOSTILE] = 900
    results = [run("clean", saved(frame)), run("clean", saved(frame.assign(**{HOSTILE: frame[HOSTILE] * 1000})))]
    frame = frame.drop(index=5)
    results.append(
        run("retrain_predictor", saved(frame.assign(y=frame[HOSTILE] * 2 + frame["价格"])), target="y", method="linear")
    )
    results.append(run("monitor", saved(frame.assign(**{HOSTILE: frame[HOSTILE] + 8})), retrain=False))
    assert [result.status for result in results] == ["ok", "blocked", "ok", "ok"]
    for result in results:
        assert HOSTILE in open_at_phone_width(page, result.report) and page.locator("img").count()
    assert "rows in" in open_at_phone_width(page, cli("report").out.strip())
    assert "<img" not in table([HOSTILE], [["[a](http://b) | c"]]) and "](" not in table(["x"], [["[a](http://b)"]])


def test_decisions_saved_from_the_page_are_honoured(page, run, examples, workspace):
    first = run("clean", examples / "orders-2026-03-01.csv")
    page.goto(Path(first.report).as_uri())
    page.get_by_role("row").filter(has_text="0010040").get_by_label("Decision").select_option("keep")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save decisions").click()
    download.value.save_as(workspace / "pipelines/orders" / download.value.suggested_filename)
    second = run("clean", examples / "orders-2026-03-01.csv")
    assert second.rows_quarantined == first.rows_quarantined - 1 and "0010040" in Path(second.output).read_text()


def test_a_column_that_was_never_tried_has_no_stability(page, run, examples):
    options = {"target": "churned", "method": "logistic", "selection": "forward", "ignore": ["months"]}
    page.goto(Path(run("retrain_predictor", examples / "customers.csv", **options).report).as_uri())
    rows = page.locator("table").filter(has_text="Stability").locator("tbody tr").all_inner_texts()
    stability = {row.split("\t")[0]: row.split("\t")[-1].strip() for row in rows}
    assert (stability["months"], stability["tickets"]) == ("", "100%")


def test_a_failed_pipeline_is_not_ok_and_its_commands_work_as_pasted(page, steps, examples, cli, tmp_path):
    place = tmp_path / "my work"
    steps("clean", examples / "orders-2026-03-01.csv", workspace=str(place))
    with pytest.raises(InputError):
        steps("clean", "gone.csv", name="orders", workspace=str(place))
    text = open_at_phone_width(page, cli("report", "--workspace", place).out.strip())
    assert "orders needs attention" in text and not page.locator(".status.ok").count()
    printed = cli(*shlex.split(page.locator("code").first.inner_text())[1:]).out
    assert "gone.csv" in printed and f"`sluicegate status orders --workspace '{place}'`" in printed


def test_a_plot_leaves_its_text_to_the_browser():
    plot = picture(new_axes("价格 <b> $_$"), "")
    assert "价格 <b> $_$" in [each.text for each in ElementTree.fromstring(plot.svg).iter()]
    assert plot == picture(new_axes("价格 <b> $_$"), "")
