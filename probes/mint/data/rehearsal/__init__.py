"""Rehearses the start of a vLLM server with no GPU: vLLM itself runs, on imitated devices and weights without data."""
