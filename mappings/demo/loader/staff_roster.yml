# The demo's made-up staff roster, in a Hyper file of its own.
load_name: staff_roster
description: Who works in which department, to join with the activity log.

target:
  type: hyper
  hyper_path: "{storage_path}/loader/staff_roster.hyper"

tables:
  - table: staff_roster
    schema: ingest
    dataset: ingest.staff_roster
    write_mode: replace
