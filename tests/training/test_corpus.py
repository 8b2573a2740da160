import gzip
import json
from collections import Counter

import pytest

from tsuyaku_training.data.corpus import read_pairs
from tsuyaku_training.errors import CorpusError
from tsuyaku_training.recipes.settings import DataSettings

PAIRS = [("犬が好きです。", "I like dogs."), ("三平方メートル", 'Three m², "about"')]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", TSV.encode()),
        ("a.tsv", TSV.rstrip().encode("utf-8-sig")),
        ("a.tsv", TSV.replace("\n", "\t\r\n\r\n").encode()),
        ("a.txt", TSV.replace("\n", "\r\n").encode("utf-16")),
        ("a.tsv.GZ", gzip.compress(TSV.encode(), mtime=0)),
    ],
    ids=["plain", "bom", "crlf", "utf-16", "gzip"],
)
def test_a_tsv_is_read_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(read_pairs([tmp_path / name])) == PAIRS


@pytest.mark.parametrize(
    ("line", "pair"),
    [
        ('"Go."\t"Geh."', ("Go.", "Geh.")),
        ('「はい」\t"""Yes,"" I said."', ("「はい」", '"Yes," I said.')),
        ('「はい」\t"Yes."', ("「はい」", '"Yes."')),
        ('"Go\t"Geh', ('"Go', '"Geh')),
    ],
)
def test_a_spreadsheets_quotation_marks_go_and_the_texts_own_stay(tmp_path, line, pair):
    (tmp_path / "a.tsv").write_text(line, "utf-8")
    assert list(read_pairs([tmp_path / "a.tsv"])) == [pair]


def test_only_line_feeds_end_the_lines_of_aligned_files(tmp_path):
    (tmp_path / "en").write_text("a\u2028b\tc\n\nd\n\n\n", "utf-8")
    (tmp_path / "de").write_text("e\nf\ng")
    skipped = Counter()
    found = list(read_pairs([tmp_path / "en", tmp_path / "de"], skipped=skipped))
    assert found == [("a b c", "e"), ("d", "g")]
    assert skipped == {"empty": 1}


def test_files_of_different_lengths_are_refused_with_both_counts(tmp_path):
    (tmp_path / "en").write_text("a\n" * 1200)
    (tmp_path / "de").write_text("b\n" * 3)
    with pytest.raises(CorpusError, match=r"en has 1,200 lines and .*de has 3"):
        list(read_pairs([tmp_path / "en", tmp_path / "de"]))


@pytest.mark.parametrize(
    "content", [b"plain", gzip.compress(TSV.encode(), mtime=0)[:-9]], ids=["plain", "cut"]
)
def test_a_damaged_archive_is_named(tmp_path, content):
    (tmp_path / "a.gz").write_bytes(content)
    with pytest.raises(CorpusError, match=r"a\.gz is not a whole gzip file"):
        list(read_pairs([tmp_path / "a.gz"]))


DOGS = [("Yes, a dog.", 'Ja, ein "Hund".'), ("A cat", "Eine Katze")]
CSV = '"Yes, a dog.","Ja, ein ""Hund""."\nA cat,Eine Katze\n'
TMX = """<?xml version="1.0" encoding="UTF-16"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en-US"/><body>
<tu><tuv xml:lang="DE-DE"><seg>Ja, ein <hi>"Hund"</hi>.</seg></tuv>
    <tuv xml:lang="fr"><seg>Oui</seg></tuv>
    <tuv xml:lang="en-US"><note>a note</note>
        <seg>Yes, a <bpt i="1">&lt;b></bpt>dog<ept i="1">&lt;/b></ept>.</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>No German</seg></tuv></tu>
<tu><tuv lang="en"><seg>A cat</seg></tuv><tuv lang="de">
    <seg>Eine<ph>&lt;br/></ph>Katze<ph/></seg></tuv></tu>
</body></tmx>"""


def rows(template):
    return "".join(template.format(en=source, de=target) + "\n" for source, target in DOGS)


def json_lines(record):
    return "".join(json.dumps(record(*pair)) + "\n" for pair in DOGS)


def read(path, content, **settings):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    data = DataSettings(**{"source_language": "en", "target_language": "de", **settings})
    return list(read_pairs([path], data))


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", CSV, ()),
        ("a.csv", "Source,Target\n" + CSV, ()),
        ("a.csv", "My memory;;\n\nid;German;English\n" + rows("1;{de};{en}"), ()),
        ("a.csv", "Answer;Question\n" + rows("{de};{en}"), ("question", "answer")),
        ("a.csv", "text_de;Source (en)\n" + rows("{de};{en}"), ()),
        ("a.csv", "source;source_text;target_text\n" + rows("web;{en};{de}"), ()),
        ("a.tsv", "de_DE\ten-US\n" + rows("{de}\t{en}"), ()),
        ("a.tsv", "en\tde\n" + rows("{en}\t{de}").replace("A cat", '"A\t\ncat"'), ()),
        ("a.tsv", rows("7\t{en}\t8\t{de}"), ("2", "4")),
        (
            "a.jsonl",
            json_lines(lambda en, de: {"id": "1", "translation": {"de": de, "en": en}}),
            (),
        ),
        ("a.jsonl", json_lines(lambda en, de: {"tgt": de, "src": en}) + '\n{"src": "a"}', ()),
        ("a.jsonl", json_lines(lambda en, de: [en, de]), ()),
        ("a.jsonl", json_lines(lambda en, de: {"a": de, "q": en}), ("q", "a")),
        ("a.tmx", TMX.encode("utf-16"), ()),
        ("a.TMX.gz", gzip.compress(TMX.encode("utf-16"), mtime=0), ()),
    ],
    ids=range(15),
)
def test_each_format_gives_the_pairs_of_the_languages(tmp_path, name, content, columns):
    assert read(tmp_path / name, content, columns=columns) == DOGS


def test_the_very_tag_wins_over_another_region(tmp_path):
    table = "en-US,en-GB,de\ncolor,colour,Farbe\n"
    assert read(tmp_path / "a.csv", table, source_language="en-GB") == [("colour", "Farbe")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,a,b\n1,c,d\n", "not among 'id', 'a', 'b': give --column"),
        ("a.csv", "en,fr\nyes,oui\n", "en and de are not among 'en', 'fr'"),
        ("a.tsv", "fr\ten\noui\tyes\n", "en and de are not among 'fr', 'en'"),
        ("a.csv", "source,fr\nyes,oui\n", "en and de are not among 'source', 'fr'"),
        ("a.csv", "en,de\nyes,ja\nyes, sir,ja\n", "line 3: .* needs quotes"),
        ("a.jsonl", '{"a": "b", "c": "d"}\n', "not among 'a', 'c'"),
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en"\n', "line 2: this is not JSON"),
        ("a.tmx", '<tmx><tu><tuv xml:lang="fr"/></tu></tmx>', "its languages are fr"),
        ("a.tmx", "<tmx>\n<tu></tmx>", "line 2: this is not XML"),
    ],
    ids=range(9),
)
def test_a_doubtful_or_malformed_file_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(CorpusError, match=f"{name}: .*{message}"):
        read(tmp_path / name, content)
