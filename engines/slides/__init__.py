"""Makes slide packs, from annotated slides or from fields grouped by case."""
