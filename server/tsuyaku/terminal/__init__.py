"""What the commands of the server and of training share: model options and the progress bar."""
