"""A frozen pretrained encoder as a vectorizer. Its libraries are imported on first use."""
