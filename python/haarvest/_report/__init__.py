"""The HTML and charts of reports and notebooks."""
