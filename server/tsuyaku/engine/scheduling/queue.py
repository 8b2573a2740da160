"""The tasks that wait for one lane, served round-robin by caller."""

from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import islice

from tsuyaku.engine.requests import Request, Task

REFUSED_CALLERS = 64  # how many a turn of the queue may pass over


class RoundRobinQueue:
    """A caller's requests are served in order, and the tasks of a request longest first.

    Tasks of like length then run together, with little padding, and the short ones are left to
    even out the workers' last steps.
    """

    def __init__(self) -> None:
        self._callers: OrderedDict[Hashable, dict[Request, list[Task]]] = OrderedDict()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def requests(self) -> Iterator[Request]:
        return (request for requests in self._callers.values() for request in requests)

    def add(self, request: Request, tasks: Sequence[Task]) -> None:
        longest_last = sorted(tasks, key=lambda task: len(task.job.source))
        self._callers.setdefault(request.caller, {})[request] = longest_last
        self._length += len(tasks)

    def remove(self, request: Request) -> None:
        requests = self._callers.get(request.caller, {})
        self._length -= len(requests.pop(request, ()))
        if not requests:
            self._callers.pop(request.caller, None)

    def take(self, limit: int, admit: Callable[[Task], bool]) -> list[Task]:
        """Up to `limit` tasks. A caller's turn ends with its request, or when `admit` refuses."""
        taken: list[Task] = []
        # Those that `admit` refuses keep their place, so look a little further than the limit.
        turns = deque(islice(self._callers, limit + REFUSED_CALLERS))
        while turns and len(taken) < limit:
            caller = turns.popleft()
            request, tasks = next(iter(self._callers[caller].items()))
            while tasks and len(taken) < limit and admit(tasks[-1]):
                taken.append(tasks.pop())
                self._length -= 1
                self._callers.move_to_end(caller)
            if not tasks:
                self.remove(request)
                if caller in self._callers:
                    turns.append(caller)
        return taken
