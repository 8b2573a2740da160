"""Child processes: workers that hold the models, and readers of documents."""
