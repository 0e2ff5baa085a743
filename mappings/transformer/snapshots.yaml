output_filename: snapshots
description: The newest complete snapshot of each site, as one table an entity.

passthrough: true
split_by: entityType
select: latest_per_partition

output:
  target_path: snapshots

inputs:
  - source:
      folder_pattern: "*"
