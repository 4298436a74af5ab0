"""Each decision in a real browser, through to the next run; each page; and who may come in."""

import re
import signal
import socket
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from sluicegate.storage import load_model
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

HOSTILE = '<img src=x onerror="window.ran=1">'


def sales(day, rows=500, **changes):
    rng = np.random.default_rng(day)
    columns = {
        "sale_id": day * 10_000 + np.arange(rows),
        "store": rng.choice(["Paris", "東京", "Köln", "Lima"], rows),
        "价格": rng.lognormal(3, 0.3, rows).round(2),
        "units": rng.integers(1, 9, rows),
    }
    return pd.DataFrame(columns).assign(**changes)


def published(result):
    return pd.read_csv(result.output).set_index("sale_id")


def test_rows_are_kept_dropped_and_corrected_singly_and_by_their_reason(console, steps, saved):
    frame = sales(0, 9000).astype({"价格": object}).assign(reason=["=1+1", "two\nlines", HOSTILE] * 3000)
    frame.loc[100:419, "价格"], frame.loc[[5, 7, 9], "units"] = "tbd", [4000, 50_000, 600_000]
    source = saved(frame, "rows.csv")
    assert steps("clean", source).rows_quarantined == 323
    console.open()
    console.row("323 quarantined rows").get_by_role("link", name="Review").click()
    console.get_by_role("link", name="Last", exact=True).click()
    assert "301 to 323 of 323" in console.inner_text("main") and not console.evaluate("window.ran")

    assert "cannot be kept without a correction" in console.press("Correct", console.row("row 421:"))
    console.get_by_role("link", name="Look again").click()
    console.row("row 421:").get_by_label("价格").fill("1,5")
    assert "takes a number" in console.press("Correct", console.row("row 421:"))
    console.get_by_role("link", name="Look again").click()
    console.row("row 421:").get_by_label("价格").fill("21.5")
    with console.expect_navigation():
        console.keyboard.press("Enter")
    assert 'with "价格" corrected: row 421' in console.inner_text("main")

    console.open("pipelines/rows/rows")
    console.press("Keep", console.row("row 7:"))
    console.keyboard.type("jx")
    console.press("Drop ticked")
    assert "Taken back" in console.press("Undo")
    console.get_by_label("Reason", exact=True).or_(console.locator("select")).first.select_option(index=1)
    console.press("Filter")
    console.get_by_placeholder("Why?").fill(HOSTILE)
    console.press("Drop all 319")
    assert "2 quarantined rows of clean" in console.open("pipelines/rows")

    result = steps("clean", source)
    rows = published(result)
    assert (rows.loc[5, "units"], rows.loc[419, "价格"], len(rows), result.rows_to_review) == (4000, 21.5, 8679, 2)
    assert rows["reason"].str.lstrip("'").equals(frame.set_index("sale_id")["reason"][rows.index].astype("str"))
    assert HOSTILE in console.open("pipelines/rows/decisions")
    console.press("Undo", console.row("Marked keep: row 7"))
    assert 5 not in published(steps("clean", source)).index


def test_a_block_is_rejected_and_accepted_and_each_is_undone(console, steps, saved, up):
    def night(*days):
        return steps("clean", saved(pd.concat(days), "blocks.csv"))

    night(sales(0))
    days = sales(0), sales(1, 价格=lambda frame: frame["价格"] * 100)
    assert night(*days).status == "blocked"
    assert "blocks needs attention" in console.open("pipelines/blocks")
    console.get_by_role("link", name="Decide").click()
    assert "The 500 rows that were blocked are let through" in console.inner_text("main")
    assert console.locator(".offending").first.inner_text().startswith("价格")
    night(*days)
    assert "has changed blocks since this was shown" in console.press("Accept")

    console.get_by_role("link", name="Look again").click()
    console.press("Reject")
    assert (result := night(*days)).status == "ok" and len(published(result)) == 500 and not result.attention
    console.press("Undo")
    assert night(*days).open_blocks[0].rows == 500
    console.open("pipelines/blocks/blocks/1")
    console.press("Accept")
    assert len(published(night(*days))) == 1000
    assert night(*days, sales(2, 价格=lambda frame: frame["价格"] * 100)).status == "ok"
    console.press("Undo")
    assert [block.rows for block in up.pipeline("blocks").open_blocks()] == [500]
    assert "taken back already" in post(
        console, "pipelines/blocks/undo", decision=up.pipeline("blocks").decisions()[1].id
    )


def test_corrections_in_bulk_keep_their_types_and_take_no_other_rows_key(console, steps, saved):
    frame = sales(0, at="2026-03-05 10:06:00+01:00").astype({"价格": object})
    frame.loc[[3, 4], "价格"] = "tbd"
    source = saved(frame, "bulk.csv")
    steps("clean", source, key="sale_id")
    for column, text, words in (
        ("sale_id", "9", "would replace"),
        ("at", "2026-03-05 14:30", "offset"),
        ("units", "1.5", "whole"),
    ):
        console.open("pipelines/bulk/rows")
        console.row("row 5:").get_by_label(column, exact=True).fill(text)
        assert words in console.press("Correct")
    console.open("pipelines/bulk/rows")
    for row in (5, 6):
        console.row(f"row {row}:").get_by_label("价格").fill(f"2{row}.5")
    console.get_by_label("Tick every row").check()
    assert "bulk to review" in console.press("Keep ticked")
    assert "26.5" in console.open("pipelines/bulk/rows/clean?decided=1")
    assert published(steps("clean", source, key="sale_id"))["价格"][[3, 4]].tolist() == [25.5, 26.5]
    assert "bulk ok" in console.open("pipelines/bulk")


def test_a_decision_on_a_file_that_was_replaced_stays_open(console, steps, saved):
    def night(frame):
        return steps("clean", saved(frame, "replaced.csv"), source_is="batches")

    first, broken = sales(0), sales(1, 价格=lambda frame: frame["价格"] * 100)
    first.loc[3, "units"] = 9000
    night(first)
    assert "before its source is replaced" in console.open("pipelines/replaced/rows")
    console.press("Keep")
    night(sales(2))
    assert "could not apply a decision" in console.open("pipelines/replaced")
    night(broken), night(sales(3))
    assert "no longer has 500 of them" in console.open("pipelines/replaced/blocks/1")
    assert "Decisions wait for the next run" in console.press("Accept")
    night(sales(4))
    assert "released 500 rows" in console.open("pipelines/replaced")
    assert len(published(night(broken))) == 500 and "released" not in console.open("pipelines/replaced")


def post(console, part, **form):
    return console.request.post(re.sub("/console/.*", f"/console/{part}", console.url), form=form).text()


def test_a_candidate_is_dismissed_approved_and_rolled_back(console, steps, examples, workspace, up):
    def train(**options):
        source = examples / "customers.csv"
        return steps(
            "retrain_predictor", source, name="models", target="churned", method="linear", force=True, **options
        )

    def live():
        return steps("monitor", examples / "customers.csv", name="models", retrain=False).live_version

    assert train().status == "ok" and train(approval="manual").waiting
    console.open()
    console.row("models · Version 2 waits").get_by_role("link", name="Decide").click()
    assert "waits for approval\n" not in console.press("Dismiss") and live() == 1
    assert "version 2 waits again" in console.press("Undo")
    console.press("Approve")
    assert live() == 2
    console.press("Roll back to version 1")
    assert live() == 1
    up.pipeline("models").decide.promote(2)
    assert "Nothing was done" in console.press("Undo") and live() == 2
    console.open("pipelines/models/models")
    console.press("Promote")
    assert "live version 1" in train().message
    assert "Nothing was done" in console.press("Promote") and load_model("models", workspace).version == 3


@pytest.mark.parametrize(
    ("flow", "file", "options", "flags"),
    [
        ("retrain_predictor", "customers.csv", {"target": "churned", "method": "linear"}, "prediction"),
        ("retrain_anomaly", "pumps.csv", {"label": "fault", "method": "gaussian"}, "is_anomaly"),
        ("retrain_anomaly", "fleet.csv", {}, "is_anomaly"),
    ],
)
def test_a_chosen_threshold_goes_live_and_later_versions_follow_it(
    console, steps, examples, workspace, up, flow, file, options, flags
):
    name, rows = f"threshold-{file[:-4]}", pd.read_csv(examples / file)

    def flagged():
        return load_model(name, workspace).score(rows)[flags].isin([True, "yes"]).sum()

    steps(flow, examples / file, name=name, **options)
    before, loosest = flagged(), up.pipeline(name).live_card().thresholds[-1]
    console.open(f"pipelines/{name}/models")
    assert "Version 2 is live" in console.press("Use", console.locator("tr").filter(has_text="Use").last)
    chosen = flagged()
    assert chosen > before and load_model(name, workspace).threshold == pytest.approx(loosest.threshold)
    assert "anomaly" not in steps("monitor", examples / file, name=name, retrain=False).alerts or not options
    console.press("Undo")
    assert flagged() == before
    console.press("Use", console.locator("tr").filter(has_text="Use").last)

    result = steps(flow, examples / file, name=name, force=True, **options)
    up.pipeline(name).decide.promote(result.version)
    assert "that a person chose" in " ".join(result.notes) and flagged() - before > (chosen - before) / 4
    stated = {"recall": 0.2} if options else {"false_alarm_rate": 0.002}
    assert "a person chose" not in " ".join(steps(flow, examples / file, name=name, **options, **stated).notes)


def test_an_episode_that_is_marked_normal_is_learned_from(console, steps, examples, up):
    def left_out():
        notes = " ".join(steps("retrain_anomaly", examples / "fleet.csv", name="episodes").notes)
        return re.findall(r"It leaves out (\d+) episode", notes)

    assert left_out() == ["2"]
    console.open()
    console.row("episodes · 2 episodes").get_by_role("link", name="Review").click()
    console.press("Real")
    console.press("Normal")
    assert [each.verdict for each in up.pipeline("episodes").episodes()] == ["normal", "real"] and left_out() == ["1"]
    console.press("Undo")
    assert left_out() == ["2"]
    up.pipeline("episodes").decide.mark_episodes({1: "real"})
    assert "Nothing was done" in console.press("Normal")


def test_every_page_fits_a_phone_in_both_themes_and_every_run_opens(console, steps, saved, examples, workspace):
    days = [sales(day, **{HOSTILE: 1.0 + np.arange(500) % 7}) for day in range(7)]
    days[5].loc[days[5]["store"] == "東京", "价格"] *= 100
    days[6], days[0].loc[3, "units"] = days[6][days[6]["store"] != "Lima"], 9000
    for count in (1, 2, 3, 4, 5, 6, 7, 7):
        steps("clean", saved(pd.concat(days[:count]), "страницы.csv"))
    customers = pd.read_csv(examples / "customers.csv")
    steps("retrain_predictor", saved(customers[:1500]), name="claims", target="churned", method="linear")
    steps("monitor", saved(customers[1500:]), name="claims", retrain=False, segment_by="plan")

    items = [each for each in console.open().splitlines() if each.startswith("страницы ·")]
    assert [re.findall("holds|lacking|to review", each) for each in items] == [["holds"], ["lacking"], ["to review"]]
    assert "plan monthly: log loss" in console.open("pipelines/claims")
    own = customers[1500:].query("plan == 'monthly'")
    risks = load_model("claims", workspace).score(own)["probability_yes"]
    loss = -np.log(np.where(own["churned"] == "yes", risks, 1 - risks)).mean()
    assert float(
        console.locator("figcaption").filter(has_text="plan monthly").locator("span").inner_text()
    ) == pytest.approx(loss, abs=0.02)
    console.open("pipelines/страницы/data?statistic=level&segment=store: 東京")
    tip = console.locator("figure").filter(has_text="价格").locator("a:has(.trouble)").text_content()
    value, most = (float(each.replace(",", "")) for each in re.findall(r"(?:: |at most )([\d,.]*\d)", tip))
    assert value == pytest.approx(days[5].query("store == '東京'")["价格"].median(), rel=0.02) and value > most

    console.open("pipelines/страницы")
    runs = console.locator("tbody a").evaluate_all("links => links.map(link => link.href.split('/console/')[1])")
    assert len(runs) == 8 and "The evidence below is that of" in console.open(runs[0])
    console.set_viewport_size({"width": 390, "height": 800})
    parts = [
        "",
        *(f"pipelines/страницы{each}" for each in ("", "/data", "/rows", "/blocks/1", "/blocks/2", "/decisions")),
    ]
    for place, part in enumerate([*parts, "pipelines/claims", "pipelines/claims/models", *runs]):
        console.emulate_media(color_scheme=(scheme := ["light", "dark"][place % 2]))
        assert "Nothing to show" not in console.open(part)
        assert console.evaluate("document.documentElement.scrollWidth") <= 390 and not console.evaluate("window.ran")
        ink = console.evaluate("getComputedStyle(document.body).color")
        assert (int(re.findall(r"\d+", ink)[0]) > 128) == (scheme == "dark")
    console.open("pipelines/страницы/rows")
    console.locator(".rows").evaluate("table => table.scrollLeft = 9999")
    assert 0 < console.locator(".offending").first.bounding_box()["x"] < 100


def test_run_now_a_schedule_made_in_prefect_and_the_links_between_the_two(console, up, eventually):
    orders = up.deployment("clean/orders")
    console.open("pipelines/orders")
    console.get_by_role("link", name="schedule and runs in Prefect").click()
    console.get_by_role("button", name="Schedule", exact=True).click()
    console.get_by_role("dialog").get_by_label("Force").click()
    with console.expect_response("**/schedules") as saving:
        console.get_by_role("button", name="Save").click()
    [schedule] = saving.value.json()
    assert schedule["parameters"] == {"config": {"force": True}}
    soon = {"interval": 3600, "anchor_date": (datetime.now(UTC) + timedelta(seconds=2)).isoformat()}
    up.api(f"deployments/{orders['id']}/schedules/{schedule['id']}", "PATCH", schedule=soon)
    up.api(f"deployments/{orders['id']}/schedule", start_time=(datetime.now(UTC) - timedelta(minutes=1)).isoformat())
    first = eventually(lambda: up.pipeline("orders").last_runs().get("clean"))
    assert first.config["force"] and first.result.output == str(up.folder / "clean.csv")

    eventually(lambda: not up.pipeline("orders").store.is_locked())
    console.open("pipelines/orders/rows")
    console.press("Keep", console.row("row 41:").or_(console.locator("tr:has(button:text-is('Keep'))")).first)
    console.press("Run now")
    console.wait_for_url("**/runs/*")
    assert "598 of 600 rows kept" in console.inner_text("header") and len(pd.read_csv(up.folder / "clean.csv")) == 598
    report, run = console.url, up.pipeline("orders").last_runs()["clean"].prefect_run
    assert "clean.csv" in up.api(f"flow_runs/{run}", "GET")["state"]["message"]
    [verdict] = up.api(
        "artifacts/filter", artifacts={"key": {"any_": ["orders-verdict"]}, "flow_run_id": {"any_": [run]}}
    )
    console.goto(f"{up.url}/v2/artifacts/artifact/{verdict['id']}")
    assert report.endswith(console.get_by_role("link", name="Open the report").get_attribute("href"))

    console.goto(f"{up.url}/v2/deployments/deployment/{orders['id']}/run")
    console.get_by_label("Source", exact=False).first.fill("postgresql://me:hunter2@127.0.0.1/shop")
    assert console.get_by_label("Out (Optional)").input_value().endswith("clean.csv")
    assert console.get_by_role("button", name="Submit").bounding_box()["y"] < 2000
    console.get_by_role("button", name="Submit").click()
    console.get_by_text("in place of its password").first.wait_for()
    console.errors.clear()
    with pytest.raises(httpx.HTTPStatusError):
        up.api(f"deployments/{orders['id']}/create_flow_run", parameters={"config": {"source": "a.csv", "sed": 1}})


def test_a_first_run_that_fails_and_one_that_is_overdue_are_in_the_inbox(console, up, eventually):
    lost = up.deployment("clean/lost")["id"]
    run = up.api(f"deployments/{lost}/create_flow_run", state={"type": "CRASHED", "message": "Out of memory."})
    assert (
        "Out of memory." in console.open()
        and "needs attention" in console.locator("tr").filter(has_text="lost").inner_text()
    )
    up.api(f"flow_runs/{run['id']}", "DELETE")
    up.api(f"deployments/{lost}", "PATCH", concurrency_limit=1)
    up.api("v2/concurrency_limits/increment", names=[f"deployment:{lost}"], slots=1)
    due = {"scheduled_time": (datetime.now(UTC) - timedelta(hours=1)).isoformat()}
    run = up.api(f"deployments/{lost}/create_flow_run", state={"type": "SCHEDULED", "state_details": due})
    assert "and has not started" in console.open()
    up.api(f"flow_runs/{run['id']}", "DELETE")


def test_nobody_comes_in_without_the_password_or_from_another_site(up, page, cli, examples):
    client, right = httpx.Client(base_url=up.url, trust_env=False), tuple(up.password.split(":"))
    assert client.post("/api/block_documents/filter", json={"include_secrets": True}).status_code == 401
    assert client.post("/api/block_documents/filter", json={}, auth=right).status_code == 200
    assert client.get("/console/pipelines/orders").headers["location"].startswith("/console/login")
    assert client.post("/console/pipelines/orders/run", data={"flow": "clean"}).status_code == 401
    assert client.post("/console/login", data={"password": "admin:guess"}).status_code == 401
    signed_in = client.post("/console/login", data={"password": up.password, "to": "//example.org/console/"})
    assert signed_in.headers["location"] == "/console/" and client.get("/console/").status_code == 200
    for headers in ({"host": "example.org"}, {"origin": "http://127.0.0.1:1"}, {"sec-fetch-site": "same-site"}):
        for path in ("/api/block_documents/filter", "/console/pipelines/orders/run"):
            assert client.post(path, headers=headers, auth=right).status_code == 403
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as line, pytest.raises(InvalidStatus):
        connect(f"ws://127.0.0.1:{client.base_url.port}/api/events/out", sock=line, origin="http://example.org")
    for path in ("pipelines/nothing", "pipelines/%2E%2E", "pipelines/orders/runs/%2E%2E/state.json", "nothing"):
        assert client.get(f"/console/{path}").status_code == 404
    assert not (up.folder / "workspace/prefect").stat().st_mode & 0o077

    page.goto(f"{up.url}/console/pipelines/orders")
    page.get_by_label("Password").fill(up.password)
    page.keyboard.press("Enter")
    page.wait_for_url("**/pipelines/orders")
    beside = cli(
        "clean",
        examples / "orders-2026-03-01.csv",
        "--name",
        "beside",
        "--json",
        env={"PREFECT_API_URL": f"{up.url}/api"},
    )
    assert beside.json["status"] == "ok" and up.api("flow_runs/filter", flow_runs={"name": {"like_": "beside"}})


def test_a_run_is_cancelled_or_crashes_alone_and_ctrl_c_stops_a_command_beside_up(
    up, background, examples, eventually, workspace
):
    def state(run):
        return up.api(f"flow_runs/{run}", "GET")["state_type"]

    def started():
        """It waits for the pipeline's lock."""
        config = {"source": str(source), "name": "stopped"}
        run = up.api(
            f"deployments/{up.deployment('clean/by-hand')['id']}/create_flow_run", parameters={"config": config}
        )["id"]
        eventually(lambda: state(run) == "RUNNING")
        return run

    def jobs():
        [warm] = [each for each in psutil.Process(up.process).children() if "warm_process" in " ".join(each.cmdline())]
        return warm.children()

    source = examples / "orders-2026-03-01.csv"
    with up.pipeline("stopped").store.lock(lambda: None):
        up.api(f"flow_runs/{(run := started())}/set_state", state={"type": "CANCELLING"})
        eventually(lambda: state(run) == "CANCELLED" and not jobs(), 25)
        run = started()
        jobs()[0].kill()
        eventually(lambda: state(run) == "CRASHED")
        command = background("clean", source, "--name", "stopped")
        eventually(lambda: "Waiting for another run" in command.log.read_text())
        assert len(jobs()) == 1
        command.send_signal(signal.SIGINT)
        assert command.wait(25) == 130 and "Stopped." in command.log.read_text()
    assert not up.pipeline("stopped").last_runs()
