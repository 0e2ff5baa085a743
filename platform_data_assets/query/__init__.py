"""SQL over the datasets, rejects and Hyper tables of a store, which it never changes."""
