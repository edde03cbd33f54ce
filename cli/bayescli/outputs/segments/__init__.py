"""The fits of `fit --by`, side by side. All of it is made from segments.json."""
