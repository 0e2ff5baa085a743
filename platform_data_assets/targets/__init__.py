"""Writers: Hyper files and databases."""
