"""`explore`, `reproduce` and `evaluate`, with their reports opened in Chromium."""

import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from support import power, tidy

import meterpress
from meterpress import MeterpressError
from meterpress.readings import sample

HOSTILE = "<script>document.title='run'</script>$\\x$"
LABELS = {"labels": sample.LABELS, "label": sample.LABEL}


@pytest.fixture(scope="module")
def month():
    return pl.read_parquet(sample.READINGS).filter(pl.col("time").dt.month() == 2)


@pytest.fixture
def opened():
    """A page's text and its pictures' descriptions, once they have all drawn and nothing is cut."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")

        def opened(path):
            page, fetched = browser.new_page(viewport={"width": 420, "height": 800}), []
            page.on("request", lambda request: fetched.append(request.url))
            page.goto(address := Path(path).resolve().as_uri())
            pictures = page.evaluate("[...document.images].map(n => [n.alt, n.naturalWidth])")
            assert [url for url in fetched if not url.startswith("data:")] == [address]
            assert all(width > 100 for _, width in pictures)
            assert page.evaluate("document.documentElement.scrollWidth") <= 420
            assert page.title().startswith("meterpress")
            assert not page.locator("script").count()
            return page.inner_text("body"), [name for name, _ in pictures]

        yield opened


def test_users_text_stays_text_in_the_report(month, tmp_path, opened):
    rows = month.drop("unit").with_columns(pl.col("meter") + HOSTILE)
    rows = rows.with_columns(pl.col("meter").str.reverse())
    labels = rows.select("meter").unique().sort("meter")
    labels = labels.with_columns(kind=pl.Series([HOSTILE, "b"] * 11))
    model = meterpress.train(rows, labels=labels, label="kind", steps=20, unit="<b>")
    result = meterpress.evaluate(rows, model, tmp_path / "a.html", labels=labels, label="kind")
    text, pictures = opened(result["report"])
    assert result["advice"] in text
    assert pictures == ["Readings and sketches", "Error against bytes", "The confusion matrix"]


def test_the_search_keeps_its_limits_confirms_and_resumes(month, tmp_path, opened):
    options = {"board": "icebreaker", "sketch_only": True, "steps": 20, "confirm": 2, **LABELS}
    result = meterpress.explore(month, tmp_path, window=24, cells=1900, **options)
    assert all(row["logic"] <= 1900 for row in result["front"])
    assert len(result["confirmed"]) == 2
    for row in result["confirmed"]:
        assert (tmp_path / "designs" / row["design"] / "meterpress.bin").exists()
        for name in ("logic", "block_rams", "cycles"):
            assert row[f"estimated_{name}"] == pytest.approx(row[name], rel=0.15)
    assert pl.read_csv(tmp_path / "pareto.csv").height == len(result["front"]) > 1
    text, pictures = opened(result["report"])
    assert result["findings"][0] in text
    assert "Error against logic and memory" in pictures

    (tmp_path / "models" / "bytes16-latent2-weight3.safetensors").unlink()
    again = meterpress.explore(month, tmp_path, window=24, cells=1900, **options | {"confirm": 1})
    assert (result["models_trained"], again["models_trained"]) == (17, 1)
    with pytest.raises(MeterpressError, match="no design keeps to the limits"):
        meterpress.explore(month, tmp_path, window=24, cells=100, **options | {"confirm": 0})


@pytest.mark.thorough
def test_the_search_trades_bytes_logic_and_rate_of_exact_frames(month, tmp_path, opened):
    options = {"board": "ulx3s", "exact_only": True, "steps": 100, "confirm": 0}
    result = meterpress.explore(month, tmp_path, **options)
    front = pl.read_csv(result["exact_table"])
    assert front.height == len(result["exact_front"])
    assert result["models_trained"] == 4
    assert front["bytes"].n_unique() > 1
    assert front.sort("cycles")["logic"][0] > 2 * front["logic"].min()
    assert front["cycles"].min() <= 16 < 300 < front["cycles"].max()
    text, pictures = opened(result["report"])
    assert result["findings"][0] in text
    assert pictures == ["Bytes against logic against rate"]

    limited = meterpress.explore(month, tmp_path, cycles=20, **options)
    assert limited["models_trained"] == 0
    assert max(row["cycles"] for row in limited["exact_front"]) <= 20

    small = tmp_path / "models" / "small6.safetensors"
    again = meterpress.train(month, like=small, exact_only=True, steps=10)
    assert again.predictor.network.sizes == meterpress.load_model(small).predictor.network.sizes


@pytest.mark.parametrize(("paper", "claims"), [("sae", 6), ("bigru", 8), ("fs-ae", 10)])
def test_each_claim_has_its_figures_and_a_verdict(paper, claims, month, tmp_path, opened):
    given = {"data": month, **LABELS} if paper == "sae" else {"data": month}
    if paper == "fs-ae":
        streams = (tidy(power(11_000, n), str(n), step=timedelta(seconds=8)) for n in range(2))
        given = {"data": pl.concat(streams)}
    result = meterpress.reproduce(paper, tmp_path, effort=0.01, **given)
    text, pictures = opened(result["report"])
    assert len(result["claims"]) == claims
    assert all(each["here"] in text and each["paper"] in text for each in result["claims"])
    assert {"holds", "does not hold"} <= {each["verdict"] for each in result["claims"]}
    assert pictures
