"""Each rule is a SQL model with a table of its own, and `derived.alerts` is one more that gathers them."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from platform_data_assets.config._models.sql_model import ModelOutput, SqlModel

ALERTS, EVENTS, RULE_SCHEMA = "derived.alerts", "derived.audit_events", "alerts"
_COLUMNS = {
    "alert_id": ("text", "Tells findings apart."),
    "rule": ("text", "The name of the rule that found it."),
    "severity": ("text", "info, low, medium, high or critical."),
    "event_time": ("timestamp", "When the rule was set off."),
    "site_luid": ("text", "The site, if it concerns one."),
    "site_name": ("text", "The name of the site."),
    "user_luid": ("text", "The user, if it concerns one."),
    "user_name": ("text", "The name of the user."),
    "summary": ("text", "What happened, in one line."),
    "events": ("bigint", "How many events it is made of."),
    "first_time": ("timestamp", "When it began."),
    "last_time": ("timestamp", "When it ended, as far as the store knows."),
    "subject": ("text", "A short hash of what the rule groups by."),
}


def table_of(rule: str) -> str:
    """A rule may have any name, and its table only one that SQL takes."""
    return re.sub(r"^(?![a-zA-Z])", "rule_", re.sub(r"\W", "_", rule, flags=re.ASCII))


class RuleModel(SqlModel):
    query: str
    label: str = ""
    """The rule's name, as its findings give it."""

    @property
    def path(self) -> Path:
        return self.file_path or Path(self.name)

    @cached_property
    def text(self) -> str:
        return self.query


class AlertsModel(RuleModel):
    """One step of the plan, since DuckDB is slow to start. A rule that fails keeps its earlier rows."""

    rules: tuple[RuleModel, ...] = ()

    @classmethod
    def of(cls, rules: Sequence[RuleModel], broken: Sequence[str] = ()) -> Self:
        """What the `broken` rules found before they broke stays in the table."""
        names = {name.lower(): name for name in (*map(table_of, broken), *(rule.name for rule in rules))}
        tables = [f"{RULE_SCHEMA}.{name}" for name in names.values()]
        types = {name: kind for name, (kind, _) in _COLUMNS.items()}
        nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in types.items())
        selects = (f'FROM {RULE_SCHEMA}."{table.partition(".")[2]}"' for table in tables)
        by_month = {"kind": "by_time", "time_column": "event_time", "period": "month"}
        keys = {
            "model_name": "alerts",
            "description": "What the alert rules have found.",
            "query": "\nUNION ALL ".join([f"SELECT {nulls} WHERE false", *selects]),
            "inputs": {table: {"by": "event_time", "optional_columns": types} for table in tables},
            "columns": {name: text for name, (_, text) in _COLUMNS.items()},
            "key": ["event_time", "alert_id"],
            "rules": rules,
        }
        return cls.model_validate(keys | (by_month if tables else {"kind": "full"}))

    @cached_property
    def macros(self) -> str:
        return ""

    @property
    def definitions(self) -> list[SqlModel]:
        return [*self.rules, self]

    def schema_of(self, name: str) -> str:
        return self.output_schema if name == self.name else RULE_SCHEMA

    def asset_key(self, name: str) -> str:
        return super().asset_key(name) if name == self.name else f"{RULE_SCHEMA}/{name}"

    @property
    def outputs(self) -> list[ModelOutput]:
        docs = {name: text for name, (_, text) in _COLUMNS.items()}
        return [
            self._output(each.name, each.description, [read.table for read in each.reads], (), docs)
            for each in self.definitions
        ]
