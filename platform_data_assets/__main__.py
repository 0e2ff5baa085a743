from platform_data_assets.cli import main

main()
