"""Keeps the engine profiles in rules/data in step with vLLM's source, without importing vLLM."""
