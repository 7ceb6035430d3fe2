"""The learning curve of one run."""

from pathlib import Path

import numpy as np

from tfagents_lite import storage
from tfagents_lite.training.logs import read_rows
from tfagents_lite.training.run_folder import CURVE, EPISODES, METRICS

_MOST_DOTS = 5_000


def draw_curve(run: Path, title: str) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(7, 4), dpi=120, layout="constrained")
    axes = figure.subplots()
    episodes = np.array([(row["step"], row["return"]) for row in read_rows(run / EPISODES)])
    if len(episodes):
        x, y = episodes[:: 1 + len(episodes) // _MOST_DOTS].T
        axes.scatter(x, y, s=5, alpha=0.3, color="C0", linewidths=0, label="training episodes")
        window = int(np.clip(len(episodes) // 30, 1, 100))
        if window > 1:
            means = np.convolve(episodes[:, 1], np.ones(window) / window, "valid")
            axes.plot(
                episodes[window - 1 :, 0], means, color="C0", label=f"mean of the last {window}"
            )
    columns = ("step", "eval_return", "eval_std")
    rows = np.array([[row.get(c, np.nan) for c in columns] for row in read_rows(run / METRICS)])
    if len(rows) and np.isfinite(rows[:, 1]).any():
        step, mean, spread = rows.T
        axes.plot(step, mean, "o-", color="C1", markersize=4, label="evaluation ± 1 s.d.")
        axes.fill_between(step, mean - spread, mean + spread, color="C1", alpha=0.2, linewidth=0)
    axes.set(xlabel="environment steps", ylabel="return", xlim=(0, None))
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    storage.save_figure(figure, run / CURVE)
