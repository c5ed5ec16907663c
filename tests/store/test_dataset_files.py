import gzip
import json

import pyarrow
import pytest
from pyarrow import parquet

from steelyard import InputError, Item, load_dataset

ITEMS = (
    Item("01", {"text": "a, é", "size": 1.5}, {"ok": True}, ["x", "y"]),
    Item("02", {"text": 'b\n"c"', "size": 2}, {"ok": False}),
)
ROWS = [{"id": i.id, "input": i.input, "reference": i.reference, "tags": i.tags} for i in ITEMS]
CSV = 'id,input.text,input.size,reference.ok,tags\n01,"a, é",1.5,true,x|y\n02,"b\n""c""",2,false,\n'
SEMICOLONS = (
    'id;input.text;input.size;reference.ok;tags\n01;a, é;1,5;TRUE;x, y\n02;"b\n""c""";2;FALSE;\n'
)
FORMS = {
    "rows.jsonl": "\n".join(map(json.dumps, ROWS)).encode(),
    "array.json": json.dumps(ROWS, indent=1).encode(),
    "object.json": json.dumps({"name": "n", "items": ROWS}).encode(),
    "clean.csv": CSV.encode(),
    "windows.CSV": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "european.csv": SEMICOLONS.encode(),
    "unicode.txt": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "titled.csv": f"Test set,,,,\n\n,,,,\n{CSV},,,,\n".encode(),
    "dated.csv": f"Test set, second draft\nExported:,15 March,,,\n{CSV}".encode(),
    "legend.csv": f"Reference,Smith 2020\nInput,the question\n\n{CSV}".encode(),
    "padded.csv": CSV.replace("tags\n", "tags,,,,,,\n").replace(",\n", ",,,,,,,\n").encode(),
    "hinted.csv": f"sep=;\n{SEMICOLONS}".encode(),
    "capitals.csv": CSV.replace("id,input.", " ID ,Input.").encode(),
    "shouted.csv": CSV.replace(*(case(CSV.split()[0]) for case in (str, str.upper))).encode(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
}


def load(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dataset(tmp_path / name, **options)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_items(tmp_path, name):
    dataset = load(tmp_path, name, FORMS[name])
    assert (dataset.name, dataset.items) == (name.partition(".")[0], ITEMS)


def test_parquet(tmp_path):
    parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "d.parquet")
    assert load_dataset(tmp_path / "d.parquet").items == ITEMS


def test_plain_columns_are_assigned_by_name(tmp_path):
    table = 'key,zip,n,list,label\na,01234,7,"[1, 2]",1\nb,99999,,[],2\n'
    first, second = load(tmp_path, "d.csv", table, id="key", reference="label", text="label").items
    assert first == Item("a", {"zip": "01234", "n": 7, "list": [1, 2]}, {"label": "1"})
    assert second.input == {"zip": "99999", "n": None, "list": []}


@pytest.mark.parametrize(
    ("notes", "table"),
    [
        ("Reference,Smith 2020\n", "a,b,reference\n1,2,3\n"),
        ("Reference,Smith 2020,\nInput,a and b,\n", "a,b,reference\n1,2,3\n"),
        ("Reference,Smith,2020\n", "id,a,reference\n1,2,3\n"),
        ("Reference,Smith,2020\n", "a,reference\n1,2\n"),
        ("Reference,Smith 2020\n", "input\n1\n2\n"),
        ("Reference\nBy,me\n\n", "a,reference\n" + "x,y\n" * 30 + "input,z\nx,y\n"),
        ("ID,42\nTags,sums\n\n", "a,reference\n1,2\n3,4\n"),
    ],
    ids=range(7),
)
def test_a_note_is_told_from_a_header_with_few_known_names(tmp_path, notes, table):
    clean = load(tmp_path, "clean.csv", table).items
    assert len(clean) == table.count("\n") - 1
    assert load(tmp_path, "noted.csv", notes + table).items == clean


@pytest.mark.parametrize(
    "labels", ["en id fr", "id en id", "a Tags b", "a input.txt b", "reference x reference y"]
)
def test_a_value_that_is_also_a_known_name_is_data(tmp_path, labels):
    table = "text,reference\n" + "".join(f"some words,{label}\n" for label in labels.split())
    assert [item.reference for item in load(tmp_path, "d.csv", table).items] == labels.split()


def test_dates_and_versions_are_text(tmp_path):
    table = "input,reference\n15.03.2024,1.2.3\n02.04.2024,10.0.1\n"
    assert load(tmp_path, "d.csv", table).items[0] == Item("1", "15.03.2024", "1.2.3")


def test_a_line_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("steelyard.store.tables.MAX_ROW_CHARACTERS", 1000)
    with pytest.raises(InputError, match="line 302: the row is over the limit"):
        load(tmp_path, "d.csv", "input,reference\n" + "a,b\n" * 300 + "a," * 600)


def test_rows_without_ids_are_numbered(tmp_path):
    items = load(tmp_path, "d.csv", "input,reference\n1,2\n3,6\n").items
    assert items == (Item("1", 1, 2), Item("2", 3, 6))


def test_files_are_found_beside_the_dataset(tmp_path):
    (tmp_path / "a.png").write_bytes(b"")
    marked = load(tmp_path, "d.jsonl", '{"input": {"images": [{"$file": "a.png"}]}}')
    named = load(tmp_path, "d.csv", "input,reference\n1,a.png\n", files="reference")
    assert marked.items[0].input["images"][0] == named.items[0].reference == tmp_path / "a.png"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "id,input\n", r"d.csv is empty"),
        ("d.jsonl", "", r"d.jsonl is empty"),
        ("d.csv", "id,input\na,1\n\na,2\n", "line 4: the id a is a duplicate"),
        ("d.csv", "id,input\n,1\n", "line 2: An item's id is ''"),
        ("d.csv", "text,label\na,b\n", "there are text, label.*--reference"),
        ("d.csv", "id,input\na,1\nb,1,5\nc,2\n", "line 3: the row has 3 cells"),
        ("d.csv", 'id,input\na,"1,234"\nb,7\n', "line 2: '1,234' is not a plain number"),
        ("d.csv", "id,input\na,1\nb,n/a\nc,3\n", "line 3: 'n/a' is not a plain number"),
        ("d.csv", 'id,input\na,1\nb,"open\nc,2\n', "line 3: .*quotation marks"),
        ("d.csv", "id,input,reference\na,1,x\nTotal,1,\n", "line 3: this row looks like a total"),
        ("d.csv", "id;input\na;1,5\nb;1.234,5\n", "line 3: '1.234,5' is not a plain number"),
        ("d.csv", "word,kind\nibid,reference\ncat,noun\n", "there are word, kind"),
        ("d.csv", "Reference,Smith\nword,reference\na,b\n", "line 1 or line 2 could be the header"),
        ("d.csv", "Sheet;Reference\nBy;me\n\nreference;word\na;b\n", "line 1 or line 4 could be"),
        ("d.csv", "Reference,Smith\nid,word\na,b\n", "line 1 or line 2 could be the header"),
        ("d.csv", "Reference,Smith\nBy,me\nword,reference\na,b\n", "line 1 or line 3 could be"),
        ("d.csv", "word,reference\na,b\nid,input\nc,d\n", "line 1 or line 3 could be"),
        ("d.csv", "word,reference\n" + "a,b\n" * 30 + "input,reference\nc,d", "line 1 or line 32"),
        ("d.csv", "id;input\na;5 %\nb;7,5 %\n", "line 2: '5 %' is not a plain number"),
        ("d.csv", "id;input\na;1,00,000\nb;$1,500.25\n", "line 2: '1,00,000' is not a plain"),
        ("d.csv", "id,input,label\na,1,x\n", "label would be dropped"),
        ("d.csv", "id,input,input\na,1,2\n", "the column 'input' twice"),
        ("d.csv", "id,input\na,x\nid,input\nb,y\n", "line 3: the header is repeated"),
        ("d.csv", b"id,input\na,caf\xe9\n", "line 2: the text is not UTF-8"),
        ("d.jsonl", '{"id": 1, "input": 1}\n{"input": 2}', "line 2: only some rows have an id"),
        ("d.jsonl", '{"id": 1, "reference": 1}', "line 1: the row has no `input`"),
        ("d.jsonl", '{"input": {"$file": "gone.png"}}', "line 1: there is no file 'gone.png'"),
        ("d.parquet", "not parquet", "cannot be read as Parquet"),
        ("d.xlsx", "PK", "Save its sheet as CSV"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, name, content)
