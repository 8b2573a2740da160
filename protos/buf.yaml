version: v2
lint:
  use: [STANDARD]
breaking:
  use: [FILE]
  # Go had no package, so its users name one themselves. Java's is the one that it had by default.
  except: [FILE_SAME_GO_PACKAGE, FILE_SAME_JAVA_PACKAGE]
