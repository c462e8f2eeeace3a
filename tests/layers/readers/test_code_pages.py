"""Text in the Windows code pages, in tables and in shapefiles."""

import shutil
from pathlib import Path

import pytest

from geocluster.errors import InputError
from geocluster.layers import open_layer

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
TOWNS = [
    ("cp1252", "München Köln Düsseldorf Lübeck Saarbrücken Göttingen Fürth"),
    ("cp1252", "Orléans Nîmes Besançon Sète Périgueux Angoulême Béziers"),
    ("cp1252", "Tromsø Bodø Ålesund Tønsberg Gjøvik Bærum"),
    ("cp1252", "Málaga Logroño Córdoba Cádiz Gijón León"),
    ("cp1250", "Plzeň Třebíč Děčín Přerov Kroměříž"),
    ("cp1251", "Тверь Калуга Новосибирск"),
    ("cp1253", "Αθήνα Πάτρα Ηράκλειο Λάρισα"),
    ("cp1255", "ירושלים חיפה אשדוד נתניה"),
    ("cp1256", "القاهرة الإسكندرية أسوان الجيزة"),
    ("cp1257", "Šiauliai Klaipėda Panevėžys Marijampolė"),
    ("cp874", "เชียงใหม่ ขอนแก่น ภูเก็ต"),
    ("cp932", "髙松市役所 さいたま市 札幌市"),
    ("gb18030", "北京市人民政府 广州图书馆 上海火车站"),
    ("cp949", "서울특별시 부산광역시 대구광역시"),
]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("cp1250.csv", "Łódź Śródmieście"),
        ("cp1251.csv", "Тверь"),
        ("cp1254.csv", "Şişli Belediyesi"),
        ("big5.csv", "臺北市立圖書館總館"),
        ("dbf_declares_cp1251.shp", "Пшеница озимая"),
    ],
)
def test_cases(name, first):
    layer = open_layer(CASES / name)
    assert layer.values(layer.column_names[0])[0] == first


@pytest.mark.parametrize(("encoding", "towns"), TOWNS)
@pytest.mark.parametrize("n_plain_rows", [0, 20_000])
def test_a_code_page_is_found_wherever_its_text_begins(tmp_path, encoding, towns, n_plain_rows):
    names = ["depot"] * n_plain_rows + towns.split()
    text = "name,lat,lon\n" + "".join(f"{name},48.137,11.575\n" for name in names)
    (path := tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert open_layer(path).values("name").tolist() == names


def shapefile(folder, values, language=0, cpg=None):
    """Three points with `values` in a field of 80 bytes."""
    for ending in (".shp", ".shx", ".prj"):
        shutil.copy(CASES / f"dbf_declares_cp1251{ending}", folder / f"a{ending}")
    header = bytearray((CASES / "dbf_declares_cp1251.dbf").read_bytes()[:65])
    header[29] = language
    (folder / "a.dbf").write_bytes(header + b"".join(b" " + value.ljust(80)[:80] for value in values))
    if cpg:
        (folder / "a.cpg").write_text(cpg)
    return folder / "a.shp"


@pytest.mark.parametrize(
    ("word", "encoding", "language", "cpg"),
    [
        ("Тверь", "cp866", 0x65, None),
        ("Forlì", "cp1252", 0x03, None),
        ("Kőszeg", "cp852", 0x64, None),
        ("Тверь", "utf-8", 0xC9, None),
        ("Новосибирск", "cp1251", 0x57, None),
        ("Łódź", "cp1250", 0xC9, "1250"),
    ],
)
def test_the_language_byte_gives_way_only_to_a_cpg_or_utf8(tmp_path, word, encoding, language, cpg):
    path = shapefile(tmp_path, [word.encode(encoding)] * 3, language, cpg)
    assert open_layer(path).values("name").tolist() == [word] * 3


def test_half_a_character_at_the_end_of_a_field_is_dropped(caplog):
    names = open_layer(CASES / "cut_character.shp").values("name").tolist()
    assert names == ["東京都千代田区", "大阪府大阪市北区梅田", "札幌市", "福岡市"]
    assert "inside a character" in caplog.text


@pytest.mark.parametrize("cpg", [None, "UTF-8"])
def test_cut_utf8(tmp_path, cpg):
    path = shapefile(tmp_path, [each.encode() for each in ("東" * 30, "札幌市", "a")], cpg=cpg)
    assert open_layer(path).values("name").tolist() == ["東" * 26, "札幌市", "a"]


def test_a_wrong_cpg_drops_no_letter(tmp_path):
    with pytest.raises(InputError, match="isn't valid utf-8"):
        open_layer(shapefile(tmp_path, ["Café".encode("cp1252")] * 3, cpg="UTF-8"))
