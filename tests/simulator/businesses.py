"""Businesses that drift, week by week, whose exports sometimes go wrong. Each works out the truth about a model itself.

A fault spoils the rows of one week. Late labels arrive by themselves. Any other fault stays until a person mends it.
"""

from functools import cache
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, log_loss, precision_score, recall_score, root_mean_squared_error

START, WEEK = pd.Timestamp("2025-01-06"), pd.Timedelta(days=7)
# The weeks of rows that the first run has, and the weeks that late labels take.
FIRST, LATE = 6, 2


class Business:
    flow, options, kinds, rows_a_week = "retrain_predictor", {}, (), 500
    label = None

    def __init__(self, seed, weeks, **options):
        self.seed, self.options, rng = seed, self.options | options, np.random.default_rng(seed)
        spoilt = range(FIRST + 2 + seed % 3, FIRST + weeks, 9)
        self.faults = dict(
            zip(spoilt, np.resize(np.roll(self.kinds, seed), len(spoilt)).tolist() if self.kinds else ())
        )
        # The week from which the world itself is another.
        self.turn, self.phase, self.mended = FIRST + int(weeks * rng.uniform(0.3, 0.7)), rng.uniform(0, 6), set()
        self.week = cache(self.week)

    def rng(self, *keys):
        return np.random.default_rng([self.seed, *keys])

    def week(self, number):
        return self.rows(number, self.rows_a_week, self.rng(number))

    def fault_in(self, number, now):
        kind = self.faults.get(number)
        return None if number in self.mended or (kind == "late" and now >= number + LATE) else kind

    def export(self, now, since=0):
        """All the rows up to the end of week `now`, as they stand then."""
        weeks = ((number, self.fault_in(number, now)) for number in range(since, now + 1))
        parts = [self.spoil(self.week(n).copy(), kind, self.rng(n, 1)) if kind else self.week(n) for n, kind in weeks]
        return pd.concat(parts, ignore_index=True)

    def stamped(self, frame, number):
        """With ids, and times if the pipeline is to have them."""
        frame.insert(0, "row_id", [f"R{number:03d}-{row:05d}" for row in range(len(frame))])
        if "time" in self.options:
            frame["day"] = START + pd.to_timedelta(7 * number + 7 * np.arange(len(frame)) // len(frame), unit="D")
        return frame

    def worth(self, model, number):
        """On many fresh rows of that week. Higher is better."""
        return 1 / next(iter(self.scores(model, self.rows(number, 20_000, self.rng(number, 2))).values()))

    def realised(self, model, number):
        return self.scores(model, self.week(number))


class Churn(Business):
    options, kinds, label = {"target": "churned"}, ("late", "category", "zero", "shuffled"), "churned"

    def rows(self, number, count, rng):
        season, plan = np.sin(number / 8 + self.phase), rng.choice(["monthly", "yearly", "family"], count)
        months, fee = rng.gamma(2, 12 + number / 8, count).round(), rng.normal(50 + number / 5, 12, count).round(2)
        tickets = rng.poisson(1.5 + 0.3 * season, count)
        odds = -1.9 + 1.5 * (plan == "monthly") - 0.05 * (months - 24) + (0.6 + 0.1 * season) * (tickets - 1.5)
        odds += (0.05 if number >= self.turn else 0.01) * (fee - 50 - number / 5)
        columns = {"plan": plan, "months": months, "fee": fee, "tickets": tickets}
        columns["contact"] = rng.choice(["mail", "phone", "chat"], count)
        churned = np.where(rng.random(count) < 1 / (1 + np.exp(-odds)), "yes", "no")
        return self.stamped(pd.DataFrame(columns | {"churned": churned}), number)

    def spoil(self, rows, kind, rng):
        left = rows["churned"] == "yes"
        return {
            "late": lambda: rows.assign(churned=rows["churned"].mask(rng.random(len(rows)) < 0.85, "no")),
            "category": lambda: rows.assign(contact=rows["contact"].mask(left, "closed")),
            "zero": lambda: rows.assign(fee=rows["fee"].mask(left, 0)),
            "shuffled": lambda: rows.assign(churned=rng.permutation(rows["churned"].to_numpy())),
        }[kind]()

    def scores(self, model, rows):
        truth, scored = rows["churned"] == "yes", model.score(rows)
        flagged = scored["prediction"] == "yes"
        return {
            "log_loss": log_loss(truth, scored["probability_yes"]),
            "recall": recall_score(truth, flagged),
            "precision": precision_score(truth, flagged, zero_division=0),
        }


class Prices(Business):
    options, kinds, label = {"target": "price"}, ("shuffled", "copied", "raised"), "price"

    def rows(self, number, count, rng):
        size, age = rng.normal(80 + number / 4, 20, count).round(1), rng.uniform(0, 50, count).round(1)
        area, guess = rng.choice(["north", "south", "east"], count), rng.normal(300, 40, count).round(1)
        slope = 2.0 + 0.05 * np.sin(number / 8 + self.phase) + 0.6 * (number >= self.turn)
        price = 300 + slope * (size - 80 - number / 4) - 1.2 * age + 30 * (area == "north") + rng.normal(0, 15, count)
        columns = {"size": size, "age": age, "area": area, "quoted": guess, "price": price.round(1)}
        return self.stamped(pd.DataFrame(columns), number)

    def spoil(self, rows, kind, rng):
        return {
            "shuffled": lambda: rows.assign(price=rng.permutation(rows["price"].to_numpy())),
            "copied": lambda: rows.assign(quoted=rows["price"]),
            "raised": lambda: rows.assign(price=(1.2 * rows["price"]).round(1)),
        }[kind]()

    def scores(self, model, rows):
        return {"rmse": root_mean_squared_error(rows["price"], model.predict(rows))}


class Pumps(Business):
    """Readings with no time, 3% of them faults."""

    flow, options, kinds, label = "retrain_anomaly", {"label": "fault"}, ("late", "ticket"), "fault"
    rows_a_week, share = 1000, 0.03

    def rows(self, number, count, rng, share=None):
        power, fault = rng.normal(10 + number / 60, 1, count), rng.random(count) < (share or self.share)
        is_worn = rng.random(count) < 0.5
        columns = {
            "power": power,
            "flow": 25 * power + rng.normal(0, 5, count) - 22 * (fault & ~is_worn),
            "vibration": rng.normal(1 + 0.03 * np.sin(number / 8 + self.phase), 0.1, count) + 0.5 * (fault & is_worn),
            "heat": rng.normal(55 + number / 30, 2, count),
        }
        more = {"shift": rng.choice(["day", "night"], count), "fault": fault * 1}
        return self.stamped(pd.DataFrame(columns).round(3).assign(**more), number)

    def spoil(self, rows, kind, rng):
        if kind == "late":
            return rows.assign(fault=0)
        return rows.assign(shift=rows["shift"].mask(rows["fault"] == 1, "repair"))

    def scores(self, model, rows):
        flagged = model.predict(rows) < 0
        return {
            f.__name__[:-6]: f(rows["fault"], flagged, zero_division=0)
            for f in (f1_score, precision_score, recall_score)
        }

    def worth(self, model, number):
        return self.scores(model, self.rows(number, 20_000, self.rng(number, 2), 0.03))["f1"]


class UnlabelledPumps(Pumps):
    """Faults come only in incidents, and nobody labels them."""

    options, kinds, label, share = {}, ("incident",), None, 1e-9

    def export(self, now, since=0):
        return super().export(now, since).drop(columns="fault")

    def spoil(self, rows, kind, rng):
        hit = rows.index < len(rows) / 7
        return rows.assign(vibration=(rows["vibration"] + 0.5 * hit).round(3))

    def realised(self, model, number):
        return {"alarm_rate": np.mean(model.predict(self.week(number)) < 0)}

    def worth(self, model, number):
        rows = self.rows(number, 20_000, self.rng(number, 2), 0.1)
        return self.scores(model, rows)["f1"]


class Fleet(Business):
    """Hosts with their own sizes, a daily and a weekly season, growth, incidents, and a deploy that moves a level."""

    flow, hosts, steps = "retrain_anomaly", 4, 672
    # The rows that each lasts, and what it multiplies.
    INCIDENTS: ClassVar = {
        "outage": (96, {"requests": 0.02, "latency": 0.1, "cpu": 0.2}),
        "storm": (12, {"errors": 40, "latency": 30}),
        "slow": (16, {"latency": 1.8}),
        "dip": (12, {"requests": 0.55, "cpu": 0.7}),
    }

    def incidents(self, number):
        """As the kind, the hosts and the first row."""
        rng = self.rng(number, 3)
        if number < 3 or rng.random() > (0.9 if self.label else 0.3):
            return []
        kind = rng.choice(list(self.INCIDENTS), p=[0.2, 0.3, 0.25, 0.25])
        return [(kind, range(self.hosts) if kind == "outage" else [rng.integers(self.hosts)], rng.integers(20, 560))]

    def rows(self, number, count, rng, incidents=None):
        times, parts = START + WEEK * (number + np.arange(self.steps) / self.steps), []
        times = pd.DatetimeIndex(times).round("s")
        load = (1 + 0.5 * np.sin((times.hour + times.minute / 60 - 9) * np.pi / 12)) * np.where(
            times.day_of_week > 4, 0.7, 1
        )
        load = np.asarray(load) * (1 + (number + np.arange(self.steps) / self.steps) / 200)
        for host in range(self.hosts):
            noise, is_deployed = np.exp(rng.normal(0, 0.06, (3, self.steps))), host == 1 and number >= self.turn
            columns = {
                "requests": 200 * (1 + host) * load * noise[0],
                "latency": (80 + 30 * host + 20 * load) * noise[1] * (1.6 if is_deployed else 1),
                "cpu": (10 + 25 * load) * noise[2],
                "errors": rng.gamma(3, 0.002, self.steps),
            }
            part = pd.DataFrame({"time": times, "host": f"web-{host}"} | columns | {"incident": 0})
            for kind, hosts, first in self.incidents(number) if incidents is None else incidents:
                length, factors = self.INCIDENTS[kind]
                if host in hosts:
                    part.loc[first : first + length - 1, list(factors)] *= list(factors.values())
                    part.loc[first : first + length - 1, "incident"] = 1
            parts.append(part.round(dict.fromkeys(columns, 4)))
        return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)

    def export(self, now, since=0):
        return super().export(now, since).drop(columns=[] if self.label else "incident")

    def is_eventful(self, number):
        return bool(self.incidents(number)) or number == self.turn

    def worth(self, model, number):
        """The F1 on a week that has an incident of each kind."""
        every = [("outage", [0], 300), ("storm", [2], 100), ("slow", [3], 400), ("dip", [2], 520), ("slow", [0], 60)]
        rows = self.rows(number, 0, self.rng(number, 2), every)
        rows = rows[rows["host"] != "web-1"]
        return f1_score(rows["incident"], model.predict(rows, self.week(number - 1)) < 0)

    def realised(self, model, number):
        rows = self.week(number)
        flagged = model.predict(rows, self.week(number - 1)) < 0
        if not self.is_eventful(number):
            return {"false_alarm_rate": flagged.mean()}
        return {"f1": f1_score(rows["incident"], flagged)} if rows["incident"].any() else {}


class LabelledFleet(Fleet):
    options, kinds, label = {"label": "incident"}, ("late",), "incident"

    def spoil(self, rows, kind, rng):
        return rows.assign(incident=0)


class Ratings(Business):
    """People rate films by their tastes, which move. New people join each week."""

    flow, kinds, rows_a_week = "retrain_recommender", ("shuffled",), 1500

    def rows(self, number, count, rng):
        tastes, films = self.rng(0, 4).normal(size=(4000, 3)), self.rng(0, 5).normal(size=(400, 3))
        users = rng.integers(max(0, 40 * number - 80), 40 * number + 60, count)
        liking = tastes[users] @ films.T + 0.5 * films[:, 0] * np.sin(number / 10 + self.phase)
        items = (liking + rng.gumbel(size=liking.shape) * 1.5).argmax(axis=1)
        stars = (1.5 + 0.5 * liking[np.arange(count), items] + rng.normal(0, 0.5, count)).round().clip(1, 5)
        return pd.DataFrame({"userId": users, "movieId": items, "rating": stars}).drop_duplicates(["userId", "movieId"])

    def realised(self, model, number):
        rows, pairs = self.week(number), ["userId", "movieId"]
        seen = pd.MultiIndex.from_frame(self.export(number - 1)[pairs])
        return self.scores(model, rows[~pd.MultiIndex.from_frame(rows[pairs]).isin(seen)])

    def spoil(self, rows, kind, rng):
        return rows.assign(rating=rng.permutation(rows["rating"].to_numpy()))

    def scores(self, model, rows):
        """On the ratings of people and films that it knows."""
        scored = model.score(rows.reset_index(drop=True))
        known = (scored["known_user"] & scored["known_item"]).to_numpy()
        return (
            {"rmse": root_mean_squared_error(rows["rating"][known], scored["prediction"][known])} if known.any() else {}
        )

    def worth(self, model, number):
        rows = self.rows(number, 8000, self.rng(number, 2))
        return 1 / root_mean_squared_error(rows["rating"], model.score(rows)["prediction"])


def ndcg_by_user(lists, wanted):
    """Both have the columns user and item, and `lists` has rank too."""
    counts = wanted.drop_duplicates().groupby("user").size()
    hits = lists.merge(wanted.drop_duplicates())
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum().reindex(counts.index, fill_value=0)
    return gains / np.cumsum(1 / np.log2(np.arange(2, 12)))[np.minimum(counts, 10) - 1]


class Shop(Business):
    """Visitors view, cart and buy. New items come each week and fade, and each item has one that goes with it.

    Only the first two of six departments sell things that run out and are bought again.
    """

    flow, kinds, rows_a_week = "retrain_recommender", ("shuffled",), 700
    OLD, NEW, JOINING = 240, 12, 90

    def week(self, number):
        rng, size = self.rng(number), self.OLD + self.NEW * (number + 1)
        items, traits = np.arange(size), self.rng(0, 4).normal(size=(3000, 2))[:size]
        age = np.where(items < self.OLD, np.inf, number - (items - self.OLD) // self.NEW)
        appeal = np.exp(0.8 * traits[:, 0]) * (np.isinf(age) + 12 * 0.55**age)
        earlier = pd.concat([self.week(n) for n in range(number)]).query("event == 'purchase'") if number else None
        owned = {} if earlier is None else earlier.groupby("user_id")["sku"].agg(set).to_dict()
        people, events = 600 + self.JOINING * number, []
        for visit, second in enumerate(np.sort(rng.integers(7 * 86_400 - 3600, size=self.rows_a_week))):
            user = people - 1 - int(people * rng.random() ** 1.5)
            own, taste = owned.setdefault(user, set()), appeal * np.where(items % 6 == user % 6, 6, 1)
            staples = sorted(sku for sku in own if sku % 6 < 2)
            item = rng.choice(staples) if staples and rng.random() < 0.5 else rng.choice(size, p=taste / taste.sum())
            for _ in range(rng.geometric(0.3)):
                draw = rng.random() * (1 if item not in own else 0.5 if item % 6 < 2 else np.inf)
                for event in (
                    ["view"] * rng.integers(1, 3) + ["cart"] * int(draw < 0.4) + ["purchase"] * int(draw < 0.22)
                ):
                    events.append((user, f"S{number}-{visit}", item, event, second := second + rng.integers(5, 40)))
                own |= {item} if draw < 0.22 else set()
                item = self.goes_with(item) if rng.random() < 0.4 else rng.choice(size, p=taste / taste.sum())
        rows = pd.DataFrame(events, columns=["user_id", "session_id", "sku", "event", "time"])
        return rows.assign(time=START + number * WEEK + pd.to_timedelta(rows["time"], unit="s"))

    def goes_with(self, item):
        return (7 * item + 6) % self.OLD

    def spoil(self, rows, kind, rng):
        return rows.assign(sku=rng.integers(self.OLD, size=len(rows)))

    def purchases(self, number):
        return self.week(number).query("event == 'purchase'")[["user_id", "sku"]].set_axis(["user", "item"], axis=1)

    def realised(self, model, number):
        wanted = self.purchases(number)
        return {"ndcg_at_10": ndcg_by_user(model.recommend(wanted["user"].unique()), wanted).mean()}

    def worth(self, model, number):
        return self.realised(model, number)["ndcg_at_10"]


BUSINESSES = {
    "churn": (Churn, {}),
    "churn_in_time": (Churn, {"time": "day"}),
    "prices": (Prices, {}),
    "prices_in_time": (Prices, {"time": "day"}),
    "pumps": (Pumps, {}),
    "unlabelled_pumps": (UnlabelledPumps, {}),
    "fleet": (Fleet, {}),
    "labelled_fleet": (LabelledFleet, {}),
    "ratings": (Ratings, {}),
    "shop": (Shop, {}),
}
