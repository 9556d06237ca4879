"""Files, DataFrames and samples in; a bar panel and score tables out."""
