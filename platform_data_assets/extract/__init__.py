"""The Tableau Cloud Manager client, and the extractor that stores what it lists."""
