"""Generate the example tables. All of them are made up.

python -m sluicegate.data.generate FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

GENRES = ("Comedy", "Drama", "Horror", "Nature", "Space", "Western")
MOODS = ("Silent", "Last", "Golden", "Broken", "Hidden", "Distant", "Little", "Endless", "Second", "Painted")
THINGS = (
    "Harbour",
    "Orchard",
    "Signal",
    "Canyon",
    "Winter",
    "Lantern",
    "Bridge",
    "Meadow",
    "Engine",
    "Island",
    "Letter",
    "Mirror",
)


def orders(day: int, count: int = 600) -> pd.DataFrame:
    """A day of orders, with two slipped decimal points and a word among the quantities."""
    rng = np.random.default_rng(day)
    table = pd.DataFrame(
        {
            "order_id": [f"{day:03d}{number:04d}" for number in range(count)],
            "placed": pd.Timestamp(2026, 3, day) + pd.to_timedelta(np.sort(rng.integers(0, 86_400, count)), "s"),
            "region": rng.choice(["EU", "NA", "APAC"], count, p=[0.5, 0.3, 0.2]),
            "quantity": (1 + rng.poisson(2, count)).astype(object),
            "price": rng.normal(24, 4, count).round(2),
            "weight_kg": rng.lognormal(0, 0.3, count).round(2),
        }
    )
    table.loc[[40, 333], "price"] = (table.loc[[40, 333], "price"] * 10).round(1)
    table.loc[100, "quantity"] = "three"
    return table


def pumps(count: int = 3000) -> pd.DataFrame:
    """Readings in which a fault is a leak, with little flow for the power drawn, or a worn bearing."""
    rng = np.random.default_rng(1)
    load, fault = rng.uniform(0.5, 1, count), rng.choice(3, count, p=[0.97, 0.015, 0.015])
    return pd.DataFrame(
        {
            "power_kw": (12 * load * rng.normal(1, 0.03, count)).round(2),
            "flow_lpm": (300 * load * rng.normal(1, 0.03, count) * np.where(fault == 1, 0.78, 1)).round(1),
            "vibration": (rng.lognormal(0, 0.25, count) * np.where(fault == 2, 3, 1)).round(3),
            "temperature": (40 + 20 * load + rng.normal(0, 2, count) + 5 * (fault == 2)).round(1),
            "fault": (fault > 0).astype(int),
        }
    )


def fleet(days: int = 15) -> pd.DataFrame:
    """Hourly readings of three hosts, each with its own size and daily cycle. One is slow for a while, twice."""
    rng, times, parts = np.random.default_rng(5), pd.date_range("2026-03-02", periods=24 * days, freq="h"), []
    load = 1 + 0.5 * np.sin((times.hour.to_numpy() - 9) * np.pi / 12)
    for host in range(3):
        is_slow = (host == 1) & (times.day.isin([8, 16])) & (times.hour >= 10) & (times.hour < 14)
        requests = rng.poisson(400 * (1 + host) * load)
        latency = (60 + 40 * host + 20 * load) * rng.lognormal(0, 0.05, len(times)) * np.where(is_slow, 2, 1)
        parts.append(
            pd.DataFrame({"time": times, "host": f"web-{host}", "requests": requests, "latency_ms": latency.round(1)})
        )
    return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)


def films() -> pd.DataFrame:
    titles = [f"The {mood} {thing}" for mood in MOODS for thing in THINGS]
    return pd.DataFrame(
        {
            "movieId": range(1, len(titles) + 1),
            "title": titles,
            "genres": np.random.default_rng(2).choice(GENRES, len(titles)),
        }
    )


def ratings(users: int = 400) -> pd.DataFrame:
    """People mostly watch, and rate higher, the genres that they like."""
    rng, catalogue = np.random.default_rng(3), films()
    genre, quality = pd.factorize(catalogue["genres"], sort=True)[0], rng.normal(0, 0.5, len(catalogue))
    liking = rng.normal(0, 1, (users, len(GENRES)))[:, genre] + quality
    user, film = np.nonzero(rng.random(liking.shape) < 0.4 / (1 + np.exp(1 - 2 * liking)))
    stars = np.clip(np.rint(3 + 0.8 * liking[user, film] + rng.normal(0, 0.5, len(user))), 1, 5).astype(int)
    return pd.DataFrame({"userId": user + 1, "movieId": film + 1, "rating": stars})


def customers(count: int = 2500) -> pd.DataFrame:
    rng = np.random.default_rng(4)
    plan, months, tickets = (
        rng.choice(["monthly", "yearly"], count, p=[0.6, 0.4]),
        rng.integers(1, 72, count),
        rng.poisson(1.2, count),
    )
    risk = 1.6 * (plan == "monthly") - 0.04 * months + 0.6 * tickets - 1.5
    return pd.DataFrame(
        {
            "customer_id": [f"C{number:05d}" for number in range(count)],
            "plan": plan,
            "months": months,
            "tickets": tickets,
            "monthly_fee": rng.normal(40, 9, count).round(2),
            "favourite_colour": rng.choice(["red", "green", "blue"], count),
            "churned": np.where(rng.random(count) < 1 / (1 + np.exp(-risk)), "yes", "no"),
        }
    )


def write_examples(folder: Path) -> None:
    in_cents = orders(2).assign(price=lambda table: (table["price"] * 100).round().astype(int))
    tables = {
        "orders-2026-03-01": orders(1),
        "orders-2026-03-02": in_cents,
        "fleet": fleet(),
        "pumps": pumps(),
        "films": films(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in (tables | {"ratings": ratings(), "customers": customers()}).items():
        table.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    write_examples(Path(sys.argv[1]))
