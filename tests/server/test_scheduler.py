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
            appending = asyncio.gather(*(first.call(list.append, number) for number in range(50)))
            await asyncio.sleep(0)
            assert first.crowded and not second.crowded
            await appending
            assert not first.crowded
            with pytest.raises(MouthedError, match="worker was killed"):
                await second.call(os._exit)
            assert await first.call(list.copy) == list(range(50))
            await first.call(print)  # what a worker prints does not reach its replies
            async with scheduler.place(os.getpid) as third:
                assert await third.call(int) != os.getpid()

    asyncio.run(scenario())


@pytest.mark.parametrize("workers", [1, 2])
def test_errors_reach_the_caller(workers):
    async def scenario():
        scheduler = Scheduler(workers)
        with pytest.raises(ValueError, match="many"):
            async with scheduler.place(partial(int, "many")):
                pass
        async with scheduler.place(list) as placed:
            with pytest.raises(IndexError):
                await placed.call(list.pop)
            assert await placed.call(len) == 0

    asyncio.run(scenario())
