"""The three kinds of request. Each refuses bad options at once, and returns a coroutine."""
