# Copy this file to another name in this folder to make it active. docs/transform.md has the details.

# Names the asset (transform/downloads), the table (transform.downloads) and the output file.
output_filename: downloads
description: Who took data out of Tableau.
tags: [audit]

# Fail when more than this percentage of a delivery hour's lines is rejected. Leave it out to only warn.
failure_threshold: 5

output:
  format: parquet  # or csv
  target_path: ""  # a folder below transform/

  # []              one merged file, written again whenever an hour changes
  # [deliveryHour]  one file an hour: the cheapest
  # [siteLuid]      a folder for each value of these columns
  partition_by: [deliveryHour]

  # A list of fields, or one word:
  #   infer  every field, as integer, double, boolean, timestamp or text
  #   auto   every field, as timestamp or text
  # Types: string, int64, float64, bool, timestamp, date. A value that does not fit rejects its line.
  schema:
    - {field: eventTime, type: timestamp}
    - {field: siteLuid, type: string}
    - {field: action, type: string}
    - {field: user, type: string, description: The user's LUID}
    - {field: content, type: string}
    - {field: file, type: string}

# The rows of all inputs go in one table. A file belongs to the first input that matches it.
inputs:
  # An event type alone picks that type's files.
  - eventType: hist_download_workbook
    # column: source. A column that is not listed takes the field of its own name.
    # A source is a field, a.dotted.path, "" for null, $eventType, $deliveryHour or $sourceFile.
    mappings:
      action: $eventType
      user: actorUserLuid
      content: name
      file: $sourceFile

  # Patterns pick files by path, in either layout. * stays in one folder name, and ** spans folders.
  - source:
      folder_pattern: "**/eventType=hist_export_*"
      file_pattern: "*"
      recursive: true
    mappings:
      action: $eventType
      user: actorUserLuid
      content: ""
      file: $sourceFile

# For snapshots, history and reference lists, start from snapshots.yaml, history.yaml or reference.yaml.
