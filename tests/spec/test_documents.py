"""docs/spec.md and the list of faults keep step with the tests."""

import re

import pytest

from tests.spec.faults import ROOT, SUITE, read_faults

PAGE = (ROOT / "docs" / "spec.md").read_text("utf-8")
TEST_NAME = r"test_[a-z]\d_\w+"


def test_the_page_gives_each_property_with_the_tests_that_bear_its_number():
    code = "".join(path.read_text("utf-8") for path in SUITE.rglob("test_*.py"))
    assert set(re.findall(TEST_NAME, PAGE)) == set(re.findall(f"def ({TEST_NAME})", code))
    _, *sections = re.split(r"^\*\*([A-Z]\d)\. ", PAGE, flags=re.MULTILINE)
    for number, text in zip(sections[::2], sections[1::2], strict=True):
        assert {name[5:7] for name in re.findall(TEST_NAME, text)} == {number.lower()}
    assert {fault.breaks for fault in read_faults()} <= set(sections[::2])


def test_the_page_counts_the_faults():
    assert f"There are {len(read_faults())}," in PAGE


def test_a_fault_that_no_longer_applies_is_an_error():
    with pytest.raises(LookupError, match="0 times"):
        read_faults()[0]._replace(old="no such line").planted()
