"""Tables of cells, and a district's hourly series."""

import json
import logging

import numpy as np
import pandas as pd
import pytest

from tfagents_lite import InputError
from tfagents_lite.applications.energy.schema import read_district
from tfagents_lite.applications.focus.cells import read_cells

BUILDING = "month hour day_type summer inside unmet humidity non_shiftable_load dhw_demand "
BUILDING += "cooling_demand heating_demand solar_generation"


def cells_of(tmp_path, text):
    (tmp_path / "cells.csv").write_text(text)
    return read_cells(tmp_path / "cells.csv", None, None, None)


def test_barcodes_that_repeat_stay_the_ids_and_are_counted(tmp_path, caplog):
    caplog.set_level(logging.INFO, "tfagents_lite")
    text = "barcode,doublet,x,y\nAC,True,1.5,2\nAG,False,0.5,3\nAC,False,2.5,1\nsum,False,1,1\n"
    cells = cells_of(tmp_path, text)
    assert (list(cells.ids), cells.names) == (["AC", "AG", "AC", "sum"], ["x", "y"])
    assert caplog.messages == [
        f"Read 4 cells from {tmp_path / 'cells.csv'} "
        "(coordinates: x, y; ids: barcode, of which 1 are repeats)."
    ]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("cell,genes,umap_1,umap_2\na,-,-,-\nb,9,0.1,0.2\nc,8,0.3,0.4\n", "umap_1"),
        ("cell,umap_1,umap_2,genes,reads\na,left,0.5,9,9\nb,right,0.2,8,7\n", "umap_1"),
        ("cell,x,y,genes\na,0.5,2 µm,9\nb,0.2,3 µm,8\n", "y"),
        ("cell,x,y,genes\na,0.5,up,9\nb,0.2,down,8\n", "y"),
    ],
)
def test_text_among_the_coordinates_is_refused(text, column, tmp_path):
    with pytest.raises(InputError, match=f"line 2: {column} must be a number"):
        cells_of(tmp_path, text)


def write_district(folder, weekend=(6, 7), changes=()):
    """An office's week, without a holiday."""
    day, hour = np.divmod(np.arange(7 * 24), 24)
    table = pd.DataFrame(0.0, range(len(day)), BUILDING.split()).assign(
        month=1, hour=hour + 1, day_type=day + 1
    )
    table["non_shiftable_load"] = np.where(np.isin(day + 1, weekend), 10.5, 29.5)
    for column, value in changes:
        table.loc[4, column] = value
    table.to_csv(folder / "office.csv", index=False)
    pd.DataFrame(np.full((len(day), 16), 20.5)).add_prefix("w").to_csv(folder / "weather.csv")
    office = {
        "energy_simulation": "office.csv",
        "weather": "weather.csv",
        "electrical_storage": {"attributes": {"capacity": 5, "nominal_power": 5}},
    }
    (folder / "schema.json").write_text(json.dumps({"buildings": {"office": office}}), "utf-16")
    return folder


@pytest.mark.parametrize(
    ("weekend", "first_day", "classes"),
    [((1, 7), "Sunday", [2, 0, 0, 0, 0, 0, 1]), ((6, 7), "Monday", [0, 0, 0, 0, 0, 1, 2])],
)
def test_the_loads_tell_the_weekend(weekend, first_day, classes, tmp_path, caplog):
    caplog.set_level(logging.INFO, "tfagents_lite")
    district, _ = read_district(write_district(tmp_path, weekend))
    assert district.day_class[::24].tolist() == classes
    said = caplog.messages[0]
    assert said.startswith("Read 168 hours of 1 building") and f"type 1 as {first_day}" in said
    assert "non_shiftable_load" in said and "w0 (as bulb, by its place)" in said


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("month", 99),
        ("non_shiftable_load", -9999),
        ("solar_generation", -999),
        ("dhw_demand", 9999),
    ],
)
def test_a_loggers_mark_for_no_value_is_refused(column, value, tmp_path):
    with pytest.raises(InputError, match=f"line 6: {column} must be"):
        read_district(write_district(tmp_path, changes=[(column, value)]))


def test_a_row_of_units_is_passed_over(tmp_path):
    clean, _ = read_district(write_district(tmp_path))
    file, units = tmp_path / "office.csv", "-,h,-,-,°C,K,%,kWh,kWh,kWh,kWh,W/kW"
    file.write_text(file.read_text().replace("\n", f"\n{units}\n", 1), "utf-8")
    np.testing.assert_array_equal(read_district(tmp_path)[0].plug_load, clean.plug_load)
