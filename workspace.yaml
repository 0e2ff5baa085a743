# The code location reads its settings from PLATFORM_DATA_* variables and from `.env`.
load_from:
  - python_module:
      module_name: platform_data_assets.definitions
      location_name: platform_data
