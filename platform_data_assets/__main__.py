from platform_data_assets.cli import main

main(prog_name="platform-data")
