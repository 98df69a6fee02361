"""Samples of a log's traffic: how good production is, and whether a new model is better."""
