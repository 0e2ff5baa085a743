"""Local and S3 backends, the raw file layouts, datasets and their manifests."""
