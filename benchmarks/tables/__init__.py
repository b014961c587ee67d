"""What `tabular_pipeline` refuses, gains and costs."""
