"""The default estimator: one block model, one objective and one search. Start at `search.py`."""
