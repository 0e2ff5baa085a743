# For Dagster+. Its disks do not last, so set PLATFORM_DATA_STORAGE_CONFIG to an S3 storage file.
locations:
  - location_name: platform_data
    code_source:
      module_name: platform_data_assets.definitions
