import re
from typing import Literal

import pytest

from platform_data_assets.config.fields import CommaList, Name, UtcTime, Version
from platform_data_assets.config.yaml_file import MAX_BYTES, FileModel, Model
from platform_data_assets.errors import ConfigError
from tests.config.helpers import write


class Item(Model):
    colour: Literal["red", "green"] = "red"
    count: int = 1


class Order(FileModel):
    name: Name
    version: Version = 1
    notes: dict[str, str] | None = None
    items: tuple[Item, ...] = ()
    sites: CommaList = ()
    due: UtcTime | None = None


def alias_bomb():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["l0: &l0 [a]", *levels])


BAD_FILES = {
    "empty": ("", "order.yml:1: the file is empty."),
    "a list": ("- a", "order.yml:1: top level: expected a block of `key: value` lines."),
    "missing key": ("sites: a", "order.yml:1: name: this key is required."),
    "misspelt key": (
        "name: a\nitemz: []",
        "order.yml:2: itemz: unknown key. Did you mean 'items'? Valid: name,",
    ),
    "wrong value": (
        "name: a\nitems:\n  - count: 2\n  - colour: gren",
        "order.yml:4: items[1].colour: 'gren' is not valid. Did you mean 'green'? Valid: red, green.",
    ),
    "wrong type": (
        "name: a\nitems:\n  - count: many",
        "order.yml:3: items[0].count: Input should be a valid",
    ),
    "no list": ("name: a\nitems: 3", "order.yml:2: items: expected a list."),
    "name that is a path": ("name: ../a", "order.yml:1: name: '../a' names a file and an asset"),
    "no time": ("name: a\ndue: soon", "order.yml:2: due: 'soon' is not a time."),
    "no such day": ("name: a\ndue: 2026-02-30", "order.yml:2: due: '2026-02-30' is not a time."),
    "key twice": ("name: a\nsites: b\nname: c", "order.yml:3: name: this key is given twice."),
    "tab": ("name: a\nitems:\n\t- count: 1", "order.yml:3: not valid YAML"),
    "tab, and its cure": ("items:\n\t- count: 1", "Indent with spaces, not tabs."),
    "fence": ("```yaml\nname: a\n```", "Remove the ``` lines"),
    "rule without quotes": ("name: @ > 0", "Put a value that starts with @ in quotes."),
    "pattern without quotes": ("name: *.csv", "Put a value that starts with * in quotes."),
    "Windows path": ('name: "C:\\Users\\me"', "backslashes in single quotes."),
    "no-break space": ("name:\xa0a\nsites: b", "Line 1 has a no-break space"),
    "UTF-16 added": (b"name: a\n" + "sites: b".encode("utf-16-le"), "order.yml:2: not UTF-8 text"),
    "two documents": ("name: a\n---\nname: b", "order.yml:2: not valid YAML"),
    "python tag": ("name: !!python/name:os.getcwd ''", "order.yml:1: not valid YAML"),
    "not UTF-8": (b"name: a\nsites: caf\xe9", "order.yml:2: not UTF-8 text."),
    "alias bomb": (alias_bomb(), "past the limit of 100,000 values"),
    "alias of itself": ("name: &a [*a]", "order.yml:1: past the limit"),
    "deep nesting": ("name: " + "[" * 60 + "]" * 60, "50 levels of nesting"),
    "huge": ("#" * (MAX_BYTES + 1), "larger than the limit"),
}


@pytest.mark.parametrize(("text", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_refused_with_its_place(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        Order.read(write("order.yml", text))


def test_every_fault_of_a_file_is_told_at_once():
    with pytest.raises(ConfigError) as refusal:
        Order.read(write("order.yml", "name: a b\nitems:\n  - colour: blue"))
    assert [line.split(":")[1] for line in str(refusal.value).splitlines()] == ["1", "3"]


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"Cannot read .*nowhere\.yml"):
        Order.read(tmp_path / "nowhere.yml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(encoding):
    text = "name: 2026\r\nsites: café, b\r\nitems:\r\ndue: 2026-01-02T03:00:00+09:00\r\n"
    order = Order.read(write("order.yml", text.encode(encoding)))
    assert (order.name, order.sites, order.items) == ("2026", ("café", "b"), ())
    assert order.due.isoformat() == "2026-01-01T18:00:00+00:00"


def test_anchors_and_merges_work():
    text = "name: a\nitems:\n  - &first {colour: green, count: 2}\n  - {<<: *first, count: 3}"
    assert Order.read(write("order.yml", text)).items[1] == Item(colour="green", count=3)


def test_keys_that_the_file_lacks_are_all_named():
    order = Order.read(write("order.yml", "name: a\nitems:\n  - count: 2\n    colour: red"))
    assert order.describe(["items", 0, "box", "colour"], "no.").endswith(":3: items[0].box.colour: no.")


@pytest.mark.parametrize("word", ["=", "0x_", "0123", "12:30", "2026.10", "1_000", ".inf", "-7", "2.5"])
def test_text_stays_as_it_was_written(word):
    assert Order.read(write("order.yml", f"name: a\nnotes:\n  k: {word}")).notes == {"k": word}


def test_a_key_is_a_name_and_a_version_may_be_quoted():
    order = Order.read(write("order.yml", "version: '1'\nname: a\nnotes: {no: a, On: !!bool b}"))
    assert (order.version, order.notes) == (1, {"no": "a", "On": "b"})
