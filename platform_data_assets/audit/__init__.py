"""Looks at the whole store: what it holds, whether it adds up, and what can go."""
