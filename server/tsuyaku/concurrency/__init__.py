"""The two places where threads meet an event loop. Every request is an ordinary asyncio task.

`threads` lets a task wait for a thread, and `blocking` lets a thread wait for a task.
"""
