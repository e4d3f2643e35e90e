"""What the jobs return, and its forms for people: phrases, tables and a web page."""

from crumbc.sim.report.results import Comparison, Evaluation, Inspection, Layer, Output, Report

__all__ = ["Comparison", "Evaluation", "Inspection", "Layer", "Output", "Report"]
