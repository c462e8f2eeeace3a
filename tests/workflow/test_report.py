"""The report for a client. Its numbers are checked against pandas and pyproj, and its PDF by Poppler."""

import re
import subprocess
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.command_line import DATA, geocluster, metres_to_centers, shops, succeed
from support.installed import require_poppler
from support.scenes import drawn

import geocluster as geo
from geocluster.maps import MapOptions, Scene, cluster_colors
from geocluster.maps.content import MapContent
from geocluster.results.report import contents, tables
from geocluster.results.report.cartography import Atlas
from geocluster.results.report.document import CELL_GAP_PT, WIDTH_PT, PrintedTable, TableColumn

TAGS = {
    *("html", "head", "meta", "link", "title", "style", "body", "header", "main", "h1", "h2", "p", "code"),
    *("dl", "dt", "dd", "div", "table", "thead", "tbody", "tr", "th", "td", "bdi", "span"),
    *("figure", "figcaption", "img", "b", "small", "i", "picture", "source"),
}


class Page(HTMLParser):
    """A report's text, tables, swatches and images."""

    def __init__(self, path):
        super().__init__()
        self.text, self.tables, self.tags, self.links, self.swatches, self.images = "", [], [], [], [], {}
        self._cells = None
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append(tag)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append(cells := [])
            self._cells = cells
        elif tag in ("td", "th"):
            self._cells.append("")
        elif tag == "span":
            self.swatches.append(attributes["style"].split()[-1])
        elif tag == "img":
            self.images[attributes["alt"]] = b64decode(attributes["src"].partition(",")[2])

    def handle_endtag(self, tag):
        self._cells = None if tag == "tr" else self._cells

    def handle_data(self, data):
        self.text += data
        if self._cells:
            self._cells[-1] += data

    def table(self, first_heading):
        """The table, put together again if it was split."""
        parts = [
            rows for rows in self.tables if rows[0][0] == first_heading and "" not in rows[0]
        ]  # No charts
        frames = [pd.DataFrame(rows[1:], columns=rows[0]).set_index(first_heading) for rows in parts]
        table = pd.concat(frames, axis=1)
        return table.loc[:, ~table.columns.duplicated(keep="last")].dropna(how="all", axis=1)

    def colors_in(self, alt):
        pixels = Image.open(BytesIO(self.images[alt])).convert("RGB").getcolors(1 << 24)
        return {"#{:02x}{:02x}{:02x}".format(*rgb) for _, rgb in pixels}


def numbers(cells):
    return [float(cell.replace(",", "").replace("−", "-").rstrip("%")) for cell in cells]


def pdf_pages(path):
    require_poppler()
    text = subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, check=True).stdout
    return text.decode().split("\f")[:-1]


@pytest.fixture
def report(tmp_path):
    def make(result, **options):
        result.save_report(tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return make


@pytest.fixture
def few_small_maps(monkeypatch):
    monkeypatch.setattr(contents, "_MOST_SMALL_MAPS", 1)


def grid(n=36):
    """Places in Germany, with columns of each kind."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "lat": rng.uniform(48.5, 53, n),
            "lon": rng.uniform(8, 12, n),
            "sales": rng.integers(1, 99, n),
            "age": rng.normal(40, 9, n),
            "chain": ["a", "b"] * (n // 2),
            "when": pd.date_range("2020-01-01", periods=n),
            "name": [f"Secret {row}" for row in range(n)],
        }
    )


def test_the_numbers_colours_and_call_are_those_of_the_result(report, tmp_path):
    (folder := tmp_path / "private folder").mkdir()
    (rows := shops()).to_csv(folder / "my_shops.csv", index=False)
    result = geo.cluster(folder / "my_shops.csv", k=3, weight="sales", names="town", stats={"sales": "mean"})
    page = report(result)
    table, towns = page.table("Cluster"), rows.groupby("town")
    rows["km"] = metres_to_centers(rows, result.centers).min(axis=1) / 1000
    expected = {
        "Shops": towns.size(),
        "Sales": towns.sales.sum(),
        "Share of total": 100 * towns.sales.sum() / rows.sales.sum(),
        "Average distance (km)": (rows.km * rows.sales).groupby(rows.town).sum() / towns.sales.sum(),
        "Longest distance (km)": rows.groupby("town").km.max(),
        "Sales (average)": towns.sales.mean(),
    }
    for heading, values in expected.items():
        assert numbers(table[heading]) == pytest.approx(values[table.index].tolist(), abs=0.051), heading
    colors = cluster_colors(result.scene)[:3]
    assert page.swatches[:3] == page.swatches[-3:] == colors
    assert all(color in page.colors_in(name) for name, color in zip(result.names, colors, strict=True))
    assert "From my_shops.csv" in page.text and "All 30 shops are grouped into 3 clusters." in page.text
    assert f"geocluster {geo.__version__}" in page.text and "geo.cluster('my_shops.csv', k=3" in page.text
    assert "private folder" not in page.text and tmp_path.name not in page.text
    assert all(link.startswith("data:") for link in page.links) and "url(" not in page.text


def test_rows_left_out_keep_their_weights_and_tell_nothing_else(report, few_small_maps):
    rows = grid()
    rows.loc[[3, 4, 5, 9], "lat"], rows.loc[20, "age"] = np.nan, np.nan
    page = report(geo.cluster(rows, k=2, weight="sales", attributes="age"))
    table = page.table("Reason")
    assert table["Points"].to_dict() == {"No location": "4", "Missing values": "1"}
    assert numbers(table["Sales"]) == [rows.sales[[3, 4, 5, 9]].sum(), rows.sales[20]]
    assert sum(
        numbers([*table["Share of total"], *page.table("Type")["Share of total"].dropna()])
    ) == pytest.approx(100, abs=0.2)
    assert "from 1: 4–6, 10." in page.text and "from 1: 21." in page.text
    assert "sets each type apart" in page.text and "Secret" not in page.text


def test_sites_tell_of_rows_out_of_reach_and_keep_other_columns_private(report, few_small_maps, tmp_path):
    result = geo.cluster(rows := grid(), k=2, method="sites", goal="coverage", radius="90km")
    page = report(result)
    n_beyond = (metres_to_centers(rows, result.centers).min(axis=1) > 90_000).sum()
    assert page.table("Reason")["Points"].to_dict() == {"Out of reach": str(n_beyond)}
    assert numbers(page.table("Site")["Candidate number"]) == (result.centers["row"] + 1).tolist()
    assert "would gain" in page.text and "best possible" in page.text
    result.save_report(tmp_path / "a.pdf")  # There, the charts' words can be read too.
    assert "Secret" not in page.text + "".join(pdf_pages(tmp_path / "a.pdf"))
    assert result.scene.rejected is None


@pytest.mark.parametrize("spread", ["country", "town"])
def test_territories_fill_a_country_only_if_the_rows_do(report, few_small_maps, spread):
    rows = grid()
    if spread == "country":
        rows = geo.cluster(DATA / "world_cities.shp", k=1).layer.query("country == 'DE'")
    else:
        rows[["lat", "lon"]] = (rows[["lat", "lon"]].to_numpy() - (50, 10)) / 100 + (50, 10)
    page = report(geo.cluster(rows, k=2, balanced=True))
    area_km2 = sum(numbers(page.table("Territory")["Area (km²)"]))
    assert area_km2 == pytest.approx(357_600, rel=0.01) if spread == "country" else 5 < area_km2 < 30
    assert "Each territory is in one piece." in page.text


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"k": 1}, "grouped into 1 cluster."),
        ({"k": 2, "method": "fuzzy"}, "2 clusters"),
        ({"k": 2, "method": "spectral"}, "2 clusters"),
        ({"k": 2, "method": "regions", "attributes": ["age", "chain"]}, "sets each region apart"),
        ({"k": 2, "by": "chain", "balanced": True}, "In each group, their numbers of points are equal."),
        ({"method": "dbscan", "eps": "1m"}, "There are no dense clusters among the 36 points."),
        ({"method": "dbscan", "eps": "300km", "time": "when", "eps_time": "9d"}, "When they happened"),
        ({"method": "hdbscan", "min_cluster_size": 3}, "Each dense cluster"),
    ],
)
def test_each_kind_of_job(report, few_small_maps, options, said):
    result = geo.cluster(grid(), **options)
    page = report(result)
    assert said in page.text and "nan" not in page.text.split()
    assert not result.n_clusters or len(page.tables[-1]) - 1 == result.n_clusters


def test_planar_rows_and_rows_with_no_map(report, few_small_maps):
    assert (
        "Map of 2 clusters" in report(geo.cluster(grid()[["sales", "age"]], k=2, metric="euclidean")).images
    )
    result = geo.cluster(grid()[["chain"]], k=2, method="kmedoids", metric="hamming")
    page = report(result, title="Chains", credit="Our survey")
    assert page.table("Cluster")["Records"].tolist() == ["18", "18"] and "Our survey" in page.text
    assert not page.swatches and "Map of 2 clusters" not in page.images
    with pytest.raises(geo.InputError, match="no map"):
        report(result, legend=False)


def test_a_loaded_result_keeps_its_numbers_and_colours(report, few_small_maps, tmp_path):
    rows = grid().assign(zone=lambda rows: np.where(rows.lat > 51, 7, 30))
    page = report(geo.load(rows, "zone"), colors={30: "#123456"}, territories=True)
    assert page.table("Cluster")["Points"].to_dict() == {
        str(k): str(n) for k, n in rows.zone.value_counts().items()
    }
    assert page.swatches[1] == "#123456" and "from a saved layer" in page.text


def test_a_bundle_keeps_its_colours_its_costs_and_the_rows_with_no_route(report, few_small_maps, tmp_path):
    costs = np.random.default_rng(0).uniform(1, 9, (36, 2))
    costs[7] = np.inf
    result = geo.cluster(rows := grid(), k=2, method="sites", candidates=rows[:2], matrix=costs)
    result.save_bundle(tmp_path / "a.gpkg", colors=["red", "blue"])
    page = report(geo.load(tmp_path / "a.gpkg"))
    assert page.swatches[:2] == ["#ff0000", "#0000ff"]
    assert page.table("Reason")["Points"].to_dict() == {"No route": "1"} and "from 1: 8." in page.text
    longest = np.delete(costs, 7, axis=0).min(axis=1).max()
    assert max(numbers(page.table("Site")["Longest trip"])) == pytest.approx(longest, abs=0.005)


def test_names_stay_text(report, tmp_path):
    names = ["<script>alert(1)</script>", "$a^$ {{ 1+1 }}", "חיפה\u202e", "Long " * 70 + "name"]
    result = geo.cluster(grid().rename(columns={"sales": "<i>$s"}), k=4, weight="<i>$s", names=names)
    words = {"title": "</title><u>$5 & $6", "subtitle": "{% b", "credit": '"><img src=x>'}
    page = report(result, **words)
    assert set(page.tags) <= TAGS and page.tags.count("img") == 5 and "\u202e" not in page.text
    assert all(text in page.text for text in [*names[:2], "חיפה", *words.values()])
    with matplotlib.rc_context({"text.usetex": True, "pdf.fonttype": 3}):
        result.save_report(tmp_path / "a.pdf", **words)
    text = "".join(pdf_pages(tmp_path / "a.pdf"))
    assert all(each in text for each in [*names[:2], *words.values()])
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()


def test_long_wide_tables_break_across_a4_pages(tmp_path, few_small_maps, monkeypatch):
    monkeypatch.setattr(tables, "_MOST_CLUSTERS", 70)
    ways = ["sum", "mean", "min", "max", "median"]
    result = geo.cluster(grid(160), k=80, effort="none", stats={"sales": ways, "age": ways})
    result.rename([f"Zone_{at}" for at in range(80)]).save_report(path := tmp_path / "a.pdf", basemap=False)
    pages = [page for page in pdf_pages(path) if re.search(r"^ *Zone_\d+ {2,}[\d−]", page, re.M)]
    listed = re.findall(r"^ *(Zone_\d+) {2,}[\d−]", "".join(pdf_pages(path)), re.M)
    assert len(pages) > 1 and all(re.search(r"^Cluster  ", page, re.M) for page in pages)
    assert pd.Series(listed).value_counts().ge(2).sum() == 70
    assert "These are the 70 largest of the 80 clusters." in "".join(pdf_pages(path))
    words = subprocess.run(["pdftotext", "-bbox", path, "-"], capture_output=True, text=True).stdout
    assert set(re.findall(r'<page width="(\d+)\.\d+" height="(\d+)', words)) == {("595", "841")}
    boxes = np.array(re.findall(r'xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)"', words), float)
    assert (boxes[:, :2] > 40).all() and (boxes[:, 2:] < (555, 820)).all()


@given(st.lists(st.integers(0, 60), min_size=2, max_size=30))
def test_split_tables_fit_and_lose_no_column(lengths):
    first, *others = columns = [TableColumn(str(at), ["x" * n]) for at, n in enumerate(lengths)]
    parts = [table.columns for table in PrintedTable(columns).split()]
    assert [column for part in parts for column in part[1:]] == others
    assert all(part[0] is first and sum(c.width_pt for c in part) <= WIDTH_PT + CELL_GAP_PT for part in parts)


def test_mistakes_are_refused_and_leave_the_old_file(tmp_path):
    result, path = geo.cluster(grid(), k=2), tmp_path / "a.html"
    path.write_text("old")
    for target, options, message in [
        (tmp_path / "a.docx", {}, r"must end in \.html or \.pdf"),
        (tmp_path / "none" / "a.pdf", {}, "doesn't exist"),
        (path, {"tooltip": "name"}, "no option 'tooltip'"),
        (path, {"colors": ["red"]}, "2 clusters"),
    ]:
        with pytest.raises(geo.InputError, match=message):
            result.save_report(target, **options)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_the_command_line_writes_all_its_files_or_none(tmp_path, monkeypatch, few_small_maps):
    monkeypatch.chdir(tmp_path)
    grid().to_csv("in.csv", index=False)
    run = "run in.csv -k 2 -o out.csv --report a.html"
    for flags, message in [
        ("--dpi 90", "needs --map"),
        ("--colors red", "2 clusters"),
        ("--map a.html", "too"),
    ]:
        finished = geocluster(f"{run} {flags}")
        assert finished.code == 2 and message in finished.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    succeed(f"{run} --title Shops --colors red,blue --clip data --map m.png --dpi 30")
    page = Page(tmp_path / "a.html")
    assert "Shops" in page.text and page.swatches[:2] == ["#ff0000", "#0000ff"] and "Area (km²)" in page.text
    assert "exists already" in geocluster("run in.csv -k 2 --report a.html").err


def test_a_report_follows_edits_keeps_the_files_name_and_lists_no_values_of_rows(tmp_path):
    table = shops().assign(load=987654.25)
    table.to_csv(tmp_path / "us_shops.csv", index=False)
    result = geo.cluster(tmp_path / "us_shops.csv", k=2, weight=table.load.tolist())
    result.layer["cluster"] = 0
    result.save_report(tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert "1 cluster among 30 shops" in text
    assert f"weight='<list of {len(table)} rows>'" in text


def test_a_column_of_notes_is_no_edit_of_the_sites(tmp_path):
    result = geo.cluster(shops(), k=1, method="sites")
    result.layer["note"] = "seen"
    result.save_report(tmp_path / "report.html")
    assert "What more sites would gain" in Page(tmp_path / "report.html").text


def test_a_small_map_stays_close_to_a_cluster_that_reaches_round_a_pole():
    places = [(-155, 20), (-165, 55), (160, 53), (-130, 50), (120, 80), (10, 85), (-60, 80)]
    atlas = Atlas(MapContent(Scene(places, [0] * 7, [(-166, 60)]), MapOptions()), None)
    (ax,) = atlas.close_up(0, np.arange(7), 2.2).axes
    assert np.ptp(ax.get_ylim()) < 1.2e7  # The world map is 17,000 km high.


def test_a_small_map_has_its_scale_inside_and_no_edges_on_crowded_points():
    places = np.random.default_rng(0).uniform((0, 40), (14, 52), (1_000, 2))
    atlas = Atlas(MapContent(Scene(places, [0] * 1_000, [(7, 46)]), MapOptions(basemap=False)), None)
    (ax,) = atlas.close_up(0, np.arange(1_000), 2.2).axes
    (scale,), (points,) = drawn(ax, "scale"), drawn(ax, "points")
    assert ax.bbox.padded(-4).count_contains(scale.get_window_extent().corners()) == 4
    assert points.get_markeredgewidth() == 0
