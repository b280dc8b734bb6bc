"""Backs the caches of Triton, Inductor and JAX with cujit. See docs/frameworks.md.

These files run inside other people's programs: on any Python from 3.9, with the standard library
alone. start.py comes first.
"""
