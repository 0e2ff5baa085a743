output_filename: activity_log
description: Every event of every site, with a column for each field that Tableau has ever sent.
tags: [audit]

output:
  schema: infer
  partition_by: [deliveryHour]

inputs:
  - source:
      folder_pattern: "*"
