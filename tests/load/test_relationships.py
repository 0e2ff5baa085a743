import pytest

from tests.load.helpers import H1, H2, events, messages, users

RELATED = [{"from": "events", "to": "users", "columns": {"user": "id"}}]


def constraints(hyper):
    found = hyper.ask(
        lambda file: file.query("SELECT CAST(contype AS TEXT) FROM file.pg_catalog.pg_constraint")
    )
    return sorted(kind for (kind,) in found)


def test_keys_are_declared_kept_up_and_taken_away(hyper):
    tables = events(), users(skip_rows_without=["id"])
    hyper.deliver(H1, {"user": [1]})
    hyper.snapshot({"id": [1, 2, None]})
    hyper.load(*tables, relationships=RELATED)
    hyper.deliver(H2, {"user": [2]})
    hyper.load(*tables, relationships=RELATED)
    assert (constraints(hyper), hyper.values("user"), hyper.values("id", "users")) == (
        ["f", "p"],
        [1, 2],
        [1, 2],
    )

    before = hyper.stored()
    hyper.snapshot({"id": [2]}, site="b")
    assert "(id) is not unique in Extract.users" in messages(
        hyper.attempt(*tables, relationships=RELATED), "errors"
    )
    assert hyper.stored() == before

    hyper.load(*tables)
    assert (constraints(hyper), hyper.values("id", "users")) == ([], [1, 2, 2])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [1, None]}, "1 rows of Extract.users have a null in the key (id)"),
        ({"id": ["1"]}, "Extract.events.user is bigint, but Extract.users.id is text"),
        ({"Id": [1]}, "Extract.users has no column 'id'. Did you mean 'Id'?"),
    ],
)
def test_a_key_that_does_not_hold_is_refused(hyper, columns, message):
    hyper.deliver(H1, {"user": [1]})
    hyper.snapshot(columns)
    assert f"relationships[0]: {message}" in messages(
        hyper.attempt(events(), users(), relationships=RELATED), "errors"
    )
    assert not hyper.store.backend.stat(hyper.key)
