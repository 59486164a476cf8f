"""The Data page: corrections, joins, uploaded recipes and upload limits."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import core
from benchmarks.synthetic import generate_grouped_spectra
from core.persistence import serialize_analysis
from core.reading import Corrections, Upload, examine, join_table
from pages.state import uploads
from pages.state.data_set import DataSet
from pages.state.rereading import reread_files

SAMPLE_COUNT = 12


def build_table(seed=0):
    spectra = generate_grouped_spectra(SAMPLE_COUNT, 30)
    values = spectra.values + np.random.default_rng(seed).normal(0, 1e-3, spectra.values.shape)
    table = pd.DataFrame(values, columns=np.arange(1000, 1060, 2))
    table.insert(0, "sample", [f"s{letter}" for letter in "abcdefghijkl"])
    return table


def build_labelled_csv():
    table = build_table()
    table.insert(1, "code", [f"code {letter}" for letter in "lkjihgfedcba"])
    table.insert(2, "label", ["x", "y"] * 6)
    table.insert(3, "origin", ["north", "south", "east"] * 4)
    return table.to_csv(index=False).encode()


def build_workbook():
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for seed, sheet in enumerate(["first", "second"]):
            build_table(seed).to_excel(writer, sheet_name=sheet, index=False)
    return buffer.getvalue()


def open_edited_data_set(name, content):
    files = (Upload(name, content),)
    reading = examine(files)
    metadata = "sample,batch,specimen\n" + "".join(
        f"{name},b{index % 2},p{index // 2}\n" for index, name in enumerate(reading.spectra.names[:-1])
    )
    spectra = join_table(reading.spectra, Upload("metadata.csv", metadata.encode()))
    samples = spectra.samples.assign(label=pd.Series(["typed", "other", "third"] * 4, dtype="str"))
    recipe = core.Recipe(
        preprocess=[{"name": "emsc", "reference": "sample", "reference_sample": "sb"}, "snv"],
        cluster={"name": "dpc", "centres": ["sa", "sd"]},
        keep=[(1000, 1050)],
        drop=[(1010, 1014)],
        exclude=["sc"],
    )
    return DataSet(replace(spectra, samples=samples, label="batch", group="specimen"), recipe, files, reading)


def apply_correction(data, **changes):
    reread_files(data, replace(data.corrections, **changes))


def get_state(data):
    join_notices = [notice for notice in data.spectra.notices if "metadata.csv" in notice]
    return data.spectra.digest, data.spectra.metadata_digest, join_notices, data.user_recipe


@pytest.mark.parametrize(
    ("name", "field", "other", "original"),
    [
        ("plain.csv", "orientation", "columns", "rows"),
        ("labelled.csv", "kind", "table", "spectra"),
        ("labelled.csv", "name_column", "code", "sample"),
        ("labelled.csv", "metadata", ("1000",), ()),
        ("labelled.csv", "quantity", "intensity", None),
        ("book.xlsx", "sheet", "second", "first"),
    ],
)
def test_reverting_a_correction_restores_every_edit(name, field, other, original):
    builders = {
        "plain.csv": lambda: build_table().to_csv(index=False).encode(),
        "labelled.csv": build_labelled_csv,
        "book.xlsx": build_workbook,
    }
    data = open_edited_data_set(name, builders[name]())
    expected = get_state(data)
    for _ in range(2):
        apply_correction(data, **{field: other})
        assert get_state(data) != expected
        apply_correction(data, **{field: original})
        assert get_state(data) == expected


def test_edits_do_not_apply_to_another_sheet():
    data = open_edited_data_set("book.xlsx", build_workbook())
    apply_correction(data, sheet="second")
    assert data.user_recipe == data.user_recipe.strip_sample_data()
    assert "batch" not in data.spectra.samples


def test_edits_persist_across_content_settings():
    data = open_edited_data_set("labelled.csv", build_labelled_csv())
    preprocess = data.user_recipe.preprocess
    apply_correction(data, kind="table")
    assert data.user_recipe.preprocess is None
    data.update_recipe(exclude=["se"], k=4)
    data.spectra = replace(data.spectra, label="origin", group=None)
    apply_correction(data, kind="spectra")
    assert (data.user_recipe.exclude, data.user_recipe.k, data.user_recipe.preprocess) == (
        ("se",),
        4,
        preprocess,
    )
    assert (data.spectra.label, data.spectra.group) == ("origin", None)


def test_sample_references_follow_the_name_column():
    data = open_edited_data_set("labelled.csv", build_labelled_csv())
    apply_correction(data, kind="table")
    apply_correction(data, name_column="code")
    apply_correction(data, kind="spectra")
    assert data.user_recipe.exclude == ("code j",)
    assert set(data.user_recipe.cluster.settings["centres"]) == {"code l", "code i"}
    assert data.user_recipe.preprocess[0].settings["reference_sample"] == "code k"


def test_rejected_correction_leaves_state_unchanged():
    data = open_edited_data_set("labelled.csv", build_labelled_csv())
    expected = get_state(data)
    with pytest.raises(core.InputError):
        apply_correction(data, name_column="absent")
    assert (get_state(data), data.corrections) == (expected, Corrections())


@pytest.fixture
def loaded_dashboard(dashboard):
    return dashboard.upload("labelled.csv", build_labelled_csv())


def test_page_and_python_infer_the_same_unit_and_roles(loaded_dashboard):
    expected = core.read(Upload("labelled.csv", build_labelled_csv()))
    spectra = loaded_dashboard.workspace.current.spectra
    assert (spectra.digest, spectra.metadata_digest) == (expected.digest, expected.metadata_digest)


def test_uploaded_recipe_applies_sample_names_only_after_confirmation(loaded_dashboard):
    loaded_dashboard.workspace.current.update_recipe(exclude=["sa"])
    cluster = {"name": "dpc", "centres": ["sd", "se"]}
    recipe = core.Recipe(select="hopkins", cluster=cluster, exclude=["sb", "absent"])
    assert "also excludes sb" in loaded_dashboard.upload("recipe.json", recipe.to_json().encode()).get_text()
    assert (loaded_dashboard.recipe.select.name, loaded_dashboard.recipe.exclude) == ("hopkins", ("sa",))
    assert not loaded_dashboard.recipe.cluster.settings["centres"]
    assert "also excludes" not in loaded_dashboard.click("Apply that too").get_text()
    assert (loaded_dashboard.recipe.exclude, loaded_dashboard.recipe.cluster) == (
        ("sa", "sb"),
        recipe.cluster,
    )


@pytest.mark.parametrize("auto", [True, False])
def test_recipe_without_sample_names_needs_no_confirmation(loaded_dashboard, auto):
    assert (
        "also"
        not in loaded_dashboard.upload(
            "recipe.json", core.Recipe(auto=auto, k=3).to_json().encode()
        ).get_text()
    )
    assert (loaded_dashboard.recipe.auto, loaded_dashboard.recipe.k) == (auto, 3)


def test_ambiguous_join_key_is_chosen_by_the_user(loaded_dashboard):
    names = loaded_dashboard.workspace.current.spectra.names
    table = pd.DataFrame({"before": names, "after": names[::-1], "dose": range(SAMPLE_COUNT)})
    loaded_dashboard.app.session_state["data tab"] = "Samples and labels"
    uploader = loaded_dashboard.wait_until_idle().find_widget(
        "file_uploader", "Or join a table of metadata by sample name"
    )
    uploader.set_value(("doses.csv", table.to_csv(index=False).encode(), "text/csv"))
    loaded_dashboard.app.session_state["data tab"] = "Samples and labels"
    loaded_dashboard.app.run()
    assert "Which one" in loaded_dashboard.get_text()
    assert "dose" not in loaded_dashboard.workspace.current.spectra.samples
    loaded_dashboard.click("after")
    assert (
        loaded_dashboard.workspace.current.spectra.samples["dose"].tolist() == list(range(SAMPLE_COUNT))[::-1]
    )


def test_only_a_saved_analysis_may_exceed_the_data_file_limit(dashboard, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_UPLOAD_MB", 0)
    dashboard.app.file_uploader[0].set_value([("large.csv", build_labelled_csv(), "text/csv")])
    assert "larger than the limit" in dashboard.app.run().error[0].value
    result = core.run(generate_grouped_spectra(24, 40), core.Recipe(select="none", k=3))
    assert dashboard.upload("large.spectrasift", serialize_analysis(result)).recipe == result.recipe
