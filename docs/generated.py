"""The pages that MkDocs makes from the README, the docstrings, the settings and linked files."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import tfagents_lite
from tfagents_lite import blocks
from tfagents_lite.configs.help_groups import grouped
from tfagents_lite.configs.registry import AGENTS, config_class

ROOT = Path(__file__).parent.parent
OUTSIDE = re.compile(r"\]\(\.\./([^)]+)\)")  # a link to a file of the checkout


def home() -> str:
    readme = (ROOT / "README.md").read_text("utf-8")
    readme = re.sub(r"\]\((LICENSE|CHANGELOG\.md)\)", r"](../\1)", readme)
    return re.sub(r'(\]\(|src=")docs/', r"\1", readme)


def api() -> str:
    lines = ["# Python interface", "An agent also takes its [settings](settings.md) by name."]
    for title, package in (("tfagents_lite", tfagents_lite), ("tfagents_lite.blocks", blocks)):
        lines.append(f"## {title}")
        for thing in (getattr(package, name) for name in package.__all__):
            lines.append(
                f"::: {thing.__module__}.{thing.__name__}\n    options: {{heading_level: 3}}"
            )
    return "\n\n".join(lines)


def settings() -> str:
    """A setting that means the same to several agents has one row."""
    defaults: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for agent in AGENTS:
        for group in grouped(config_class(agent), agent).values():
            for each in group:
                defaults[each.name, each.help][repr(each.default)].append(agent)
    lines = [
        "# Settings\n",
        "Each is a keyword argument, a flag and a key of a config file. "
        "A [preset](agents.md#presets) replaces some defaults.\n",
        "| setting | what it is | default, by agent |\n|---|---|---|",
    ]
    for (name, meaning), by_value in sorted(defaults.items()):
        cells = (
            f"`{value}`" + ("" if len(agents) == len(AGENTS) else f": {', '.join(agents)}")
            for value, agents in by_value.items()
        )
        lines.append(f"| `{name}` | {meaning} | {'<br>'.join(cells)} |")
    return "\n".join(lines)


def source(name: str) -> str:
    path = ROOT / name
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return "\n".join(
        f"# {file.relative_to(ROOT)}\n````{file.suffix[1:]}\n{file.read_text('utf-8')}````"
        for file in files
    )


def on_files(files: Files, config: Any) -> Files:
    pages = {"index.md": home(), "api.md": api(), "settings.md": settings()}
    written = (file.content_string for file in files.documentation_pages())
    linked = OUTSIDE.findall("".join([pages["index.md"], *written]))
    pages |= {f"source/{name}.md": source(name) for name in linked}
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return OUTSIDE.sub(r"](source/\1.md)", markdown)
