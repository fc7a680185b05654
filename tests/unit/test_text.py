import string

import pytest

from webhook.meta.text import first_names, shorten


def test_a_long_text_keeps_its_start_and_its_end():
    assert shorten(string.ascii_lowercase, 13) == "abc [...] xyz"


@pytest.mark.parametrize("length", range(10))
def test_a_text_fits_however_little_room_there_is(length):
    assert len(shorten(string.ascii_lowercase, length)) == length


@pytest.mark.parametrize(("items", "text"), [("", ""), ("ab", "a, b"), ("abcde", "a, b and 3 more")])
def test_only_the_first_few_are_named(items, text):
    assert first_names(items, 2) == text
