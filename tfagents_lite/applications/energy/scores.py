"""The key performance indicators of the CityLearn Challenge 2021. Lower is better."""

import numpy as np

from tfagents_lite.applications.energy.district import RULE, District
from tfagents_lite.applications.energy.physics import Stores

KPIS = ("ramping", "one_minus_load_factor", "average_daily_peak", "peak", "consumption", "carbon")
_MONTH, _DAY = 730, 24  # hours


def indicators(net: np.ndarray, carbon: np.ndarray, price: np.ndarray | None) -> dict[str, float]:
    """Of the district's hourly net kWh. A last block that is incomplete counts as a whole one."""
    months, days = (np.split(net, range(size, len(net), size)) for size in (_MONTH, _DAY))
    bought = np.maximum(net, 0)
    values = [
        np.abs(np.diff(net)).sum(),
        np.mean([1 - block.mean() / block.max() if block.max() else 0 for block in months]),
        np.mean([block.max() for block in days]),
        net.max(),
        bought.sum(),
        bought @ carbon,
    ]
    cost = {} if price is None else {"cost": float(bought @ price)}
    return dict(zip(KPIS, map(float, values), strict=True)) | cost


def ratios(
    own: dict[str, float], rule: dict[str, float], none: dict[str, float]
) -> dict[str, float]:
    """The score and its six ratios to the rule's. With prices, also two against no storage."""

    def ratio(name: str, other: dict[str, float]) -> float:
        return own[name] / other[name] if other[name] > 0 else np.nan

    six = {name: ratio(name, rule) for name in KPIS}
    priced = {f"{n}_vs_no_storage": ratio(n, none) for n in ("cost", "carbon") if "cost" in own}
    return {"score": float(np.mean(list(six.values()))), **six, **priced}


def fixed_control(district: District, rows: range, battery_model: str, rule: bool) -> np.ndarray:
    """The hourly net kWh under the rule-based controller, or with the stores left empty."""
    stores = Stores(district, battery_model)
    actions = rule * RULE[:, None, None] * np.ones_like(stores.energy)
    return np.array([stores.step(row, actions[district.hour[row] - 1]).sum() for row in rows])
