"""Pictures of the model and its training, for `tsuyaku plot`."""
