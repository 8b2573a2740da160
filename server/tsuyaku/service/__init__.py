"""The server: gRPC and HTTP in front of one gateway to the translators."""
