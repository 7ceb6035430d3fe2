"""Read a config file, as editors really save it."""

import codecs
import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfagents_lite.errors import InputError, first_line

_LARGEST_FILE = 1 << 20
_STRING_OR_DIGIT_GAP = re.compile(r'("(?:[^"\\]|\\.)*+"?)|(?<=\d)_(?=\d)')


def read_config_file(path: Path) -> dict[str, Any]:
    """The keys and values of a TOML or JSON file. A run's own config.json serves too."""
    text = _read_text(path)
    if not text.strip():
        raise InputError(f"The config file {path} is empty. Fill it in, or leave it out.")
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    try:
        content = _parse_json(text) if is_json else tomllib.loads(text)
        if not isinstance(content, dict):
            raise ValueError("it must hold names and values")
        if "format_version" in content and isinstance(content.get("settings"), dict):
            named = {key: content[key] for key in ("agent", "env") if content.get(key)}
            content = named | content["settings"]
            if content.get("ray") != "local":
                content.pop("ray", None)  # a stored address is not joined on the file's word
        return _table((key.strip().lower().replace("-", "_"), v) for key, v in content.items())
    except (ValueError, RecursionError) as error:
        kind = "JSON" if is_json else "TOML"
        raise InputError(f"{path} is not a valid {kind} config: {first_line(error)}.") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"The config file {path} cannot be read: {error.strerror}.") from None
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{path} is over 1 MiB, so it is no config file. Check the path.")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    lines = re.split(r"\r\n?|\n", text)
    for number, line in enumerate(lines, 1):
        if "\N{REPLACEMENT CHARACTER}" in line.partition("#")[0]:  # a comment may hold anything
            raise InputError(f"Line {number} of {path} is not UTF-8. Save the file as UTF-8.")
    return "\n".join(lines)


def _parse_json(text: str) -> Any:
    """JSON, in which a number may also be written 100_000."""
    plain = _STRING_OR_DIGIT_GAP.sub(lambda match: match[1] or "", text)
    return json.loads(plain, object_pairs_hook=_table)


def _table(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"{key} is set twice")
        table[key] = value
    return table
