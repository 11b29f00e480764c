import asyncio
import os
from functools import partial

import pytest

from mouthed.core.errors import MouthedError
from mouthed.server.scheduler import Scheduler


def test_objects_keep_their_state_and_a_killed_worker_takes_only_its_own():
    async def scenario():
        scheduler = Scheduler(2)
        async with scheduler.place(list) as first, scheduler.place(partial(int, 3)) as second:
            await asyncio.gather(*(first(list.append, number) for number in range(50)))
            with pytest.raises(MouthedError, match="worker was killed"):
                await second(os._exit)
            assert await first(list.copy) == list(range(50))
            await first(print)  # what a worker prints does not reach its replies
            async with scheduler.place(os.getpid) as third:
                assert await third(int) != os.getpid()

    asyncio.run(scenario())


@pytest.mark.parametrize("workers", [1, 2])
def test_errors_reach_the_caller(workers):
    async def scenario():
        scheduler = Scheduler(workers)
        with pytest.raises(ValueError, match="many"):
            async with scheduler.place(partial(int, "many")):
                pass
        async with scheduler.place(list) as call:
            with pytest.raises(IndexError):
                await call(list.pop)
            assert await call(len) == 0

    asyncio.run(scenario())
