"""The model compiler: a model file and a spec in, C out. `pipeline.py` shows the steps."""
