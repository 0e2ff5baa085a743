# Events, sites and users as a data source that opens in Tableau with its relationships in place.
# To turn it on, copy it into the folder above.
load_name: related_model

target:
  type: hyper
  hyper_path: "{storage_path}/loader/related_model.hyper"

tables:
  - table: Events
    transformer_mappings: [transformer/activity_log.yaml]
    write_mode: append

  - table: Sites
    dataset: reference.tenant_sites

  # One row for each user and site. A key may not be null, and a user who is on no site has no events.
  - table: Users
    dataset: reference.tenant_users
    skip_rows_without: [userLuid, siteLuid]

relationships:
  - from: Events
    to: Sites
    columns: [siteLuid]

  - from: Events
    to: Users
    columns: {actorUserLuid: userLuid, siteLuid: siteLuid}
