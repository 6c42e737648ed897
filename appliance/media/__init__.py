"""An exam's photos, heat maps and clips, on their way through the privacy gate to the record."""
