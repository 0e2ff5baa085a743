output_filename: history
description: Every version of each row, valid from one snapshot until the next that differs.
tags: [audit]

select: all_snapshots
split_by: entityType
key: id

output:
  target_path: history

inputs:
  - entityType: users
    # These change at every sign-in, which is no change to the user.
    ignore_columns: [login_at, updated_at]
  # A membership or a grant is known by all of its columns, so these need no guess at a key.
  - entityType: group_users
    key: []
  - entityType: next_gen_permissions
    key: []
