"""The three kinds of request, each as steps that read from top to bottom."""
