"""One or two of each kind of thing that the shipped mappings have dozens of."""

from pathlib import Path

from tests.mapping_files import write_files

ENTITIES = ("users", "group_users", "next_gen_permissions", "views")
"""Each entity costs as much time as the others, and goes the same way."""
CURATED = ("Events", "Alerts")

_SHIPPED = Path(__file__).parents[2] / "mappings"
_AS_SHIPPED = (
    "transformer/activity_log.yaml",
    "transformer/sign_ins.yaml",
    "transformer/reference.yaml",
    "models/tableau_usage.yaml",
)
_OWN = {
    "transformer/snapshots.yaml": """
output_filename: snapshots
passthrough: true
split_by: entityType
select: latest_per_partition
output: {target_path: snapshots}
inputs:
  - entityType: users
  - entityType: views
  - entityType: group_users
  - entityType: next_gen_permissions
""",
    "transformer/history.yaml": """
output_filename: history
select: all_snapshots
split_by: entityType
key: id
ignore_columns: [lock_version, user_management_version, updated_at]
output: {target_path: history}
inputs:
  - {entityType: users, ignore_columns: [login_at]}
  - {entityType: views, ignore_columns: [thumbnail_id]}
  - {entityType: group_users, key: []}
  - {entityType: next_gen_permissions, key: []}
""",
    "models/answers/actions.yaml": """
kind: by_time
time_column: event_time
inputs: {derived.base_events: {by: event_time}}
columns: {event_time: When., site_luid: Where., event_type: What.}
""",
    "models/answers/actions.sql": "SELECT event_time, site_luid, event_type FROM derived.base_events",
    "models/answers/entitlements.yaml": """
kind: full
columns: {user_name: Who., site_luid: Where., site_name: Its name., reason: Why.}
""",
    "models/answers/entitlements.sql": """
SELECT DISTINCT 'user ' || id AS user_name, siteLuid AS site_luid, siteLuid AS site_name, 'override' AS reason
FROM history.users
UNION ALL SELECT 'admin', 'tenant', 'Whole tenant', 'cloud administrator'
""",
    "alerts/busy_hour.yaml": """
severity: low
sql: |
  SELECT date_trunc('hour', event_time) AS event_time, site_luid, 'Something happened' AS summary
  FROM derived.actions GROUP BY ALL
inputs: {derived.actions: {by: event_time}}
""",
    "tableau/data_sources.yaml": """
entitlements: derived.entitlements
data_sources:
  Events:
    tables:
      Events:
        table: derived.actions
        model: ../models/answers/actions.yaml
        date: event_time
        is_history: true
  Alerts:
    tables:
      Alerts: {table: derived.alerts, model: alerts, leave_out: [subject], date: event_time}
""",
    "loader/platform_data_bundle.yml": """
load_name: platform_data_bundle
data_sources: ../tableau/data_sources.yaml
target: {type: hyper, hyper_path: "{storage_path}/loader/platform_data_bundle.hyper"}
tables:
  - table: ActivityLog
    schema: Extract
    transformer_mappings: [../transformer/activity_log.yaml]
    write_mode: append
  - &snapshot
    table: users
    schema: snapshots
    snapshot_source_dir: "{storage_path}/transform/snapshots"
    write_mode: snapshot
  - {<<: *snapshot, table: group_users}
  - {<<: *snapshot, table: next_gen_permissions}
  - {<<: *snapshot, table: views}
  - <<: *snapshot
    table: tenant_sites
    schema: reference
    snapshot_source_dir: "{storage_path}/transform/reference"
  - {table: users, schema: history, dataset: history.users}
  - {table: group_users, schema: history, dataset: history.group_users}
  - {table: next_gen_permissions, schema: history, dataset: history.next_gen_permissions}
  - {table: views, schema: history, dataset: history.views}
  - {table: actions, schema: derived, dataset: derived.actions, write_mode: replace}
  - {table: alerts, schema: derived, dataset: derived.alerts, write_mode: replace}
  - {table: entitlements, schema: derived, dataset: derived.entitlements, write_mode: replace}
""",
}


def write_few_mappings(folder):
    shipped = {name: (_SHIPPED / name).read_text(encoding="utf-8") for name in _AS_SHIPPED}
    return write_files(folder, shipped | _OWN)
