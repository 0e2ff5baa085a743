output_filename: reference
description: The tenant's sites, and its users with one row for each site that they belong to.

reference_mode: true
reference_entities: [tenant_sites, tenant_users]

output:
  target_path: reference
