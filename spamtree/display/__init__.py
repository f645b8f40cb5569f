"""Summaries and plots of fitted models. Each module is imported when it is first needed."""
