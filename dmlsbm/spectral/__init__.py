"""Spectral methods: the operator Σ (A² − D), an eigensolver, and the published estimators."""
