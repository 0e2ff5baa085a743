"""A copy of the Hyper file is opened during the transform stage, and the load is the same for it."""

import threading

import psutil
import pytest

from platform_data_assets.config.settings import Settings
from platform_data_assets.load._hyper_file import draft
from platform_data_assets.load._hyper_file.head_start import HeadStart
from platform_data_assets.load.run import load
from tests.load.helpers import H1, H2, H3, events

pytestmark = pytest.mark.long


@pytest.fixture
def mapping(hyper):
    with hyper.store.session():
        hyper.deliver(H1, {"n": [1]})
        hyper.load(events())
        yield hyper.mapping(events())


@pytest.fixture
def starts(mapping, monkeypatch):
    """The parameters of each hyperd that a draft starts."""
    found, start = [], draft.start_hyper
    monkeypatch.setattr(
        draft, "start_hyper", lambda parameters: found.append(parameters) or start(parameters)
    )
    return found


@pytest.fixture
def opened(hyper, mapping, starts, monkeypatch):
    done, open_copy = threading.Event(), draft.Draft.open_copy
    monkeypatch.setattr(draft.Draft, "open_copy", lambda self: (open_copy(self), done.set()))
    head_start = HeadStart(hyper.store, mapping, Settings(), transformed=False)
    assert done.wait(60)
    yield head_start
    head_start.close()


def newest_process():
    return max(psutil.Process().children(), key=psutil.Process.create_time)


def finish(hyper, mapping, head_start):
    [report] = load(hyper.store, mapping, Settings(), begun=head_start.finish(mapping))
    assert not report.errors
    return report.counts["rows"]


def test_rows_that_are_transformed_after_the_opening_go_into_that_copy(hyper, mapping, opened, starts):
    hyper.deliver(H2, {"n": [2, 3]})
    assert (finish(hyper, mapping, opened), len(starts)) == (2, 1)
    assert hyper.values("n") == [1, 2, 3]


def test_a_long_import_gets_a_hyperd_that_takes_no_samples(hyper, mapping, opened, starts, monkeypatch):
    monkeypatch.setattr(draft, "_LONG_IMPORT_ROWS", 1)
    hyper.deliver(H2, {"n": [2, 3]})
    assert finish(hyper, mapping, opened) == 2
    assert [each["sample_max_tuples"] for each in starts] == ["1001", "0", "1001"]
    assert hyper.values("n") == [1, 2, 3]


def test_another_run_may_load_meanwhile(hyper, mapping, opened):
    hyper.deliver(H2, {"n": [2]})
    hyper.load(events())
    hyper.deliver(H3, {"n": [3]})
    assert finish(hyper, mapping, opened) == 1
    assert hyper.values("n") == [1, 2, 3]


@pytest.mark.parametrize("is_loaded", [False, True])
def test_with_nothing_to_write_the_file_stays_and_no_copy_or_hyperd(hyper, mapping, opened, is_loaded):
    before, hyperd = hyper.stored(), newest_process()
    if is_loaded:
        assert finish(hyper, mapping, opened) == 0
    else:
        opened.close()
    assert (hyper.stored(), hyperd.is_running()) == (before, False)
    assert not list(hyper.store.backend.scratch.root.rglob("*.hyper"))


def test_a_hyperd_that_died_after_the_opening_fails_nothing(hyper, mapping, opened):
    newest_process().kill()
    hyper.deliver(H2, {"n": [2]})
    assert finish(hyper, mapping, opened) == 1
    assert hyper.values("n") == [1, 2]
