"""Groups that change over time: windows give a start, and forward-backward passes refine it."""
