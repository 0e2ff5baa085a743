"""Loads datasets and files into a target: write modes, load state, publishing."""
