"""Waiting for native work without losing Ctrl-C, and ending it before the interpreter goes."""

import atexit
import concurrent.futures
import os
import threading
import time
import weakref
from typing import Any, Callable, Coroutine, ParamSpec, TypeVar

from .errors import TimeoutError

T = TypeVar("T")
P = ParamSpec("P")

# How long a native wait may keep Ctrl-C or a cancelled task waiting.
SLICE = 0.05

_closers: dict[object, Callable[[], object]] = {}
_inherited: list[object] = []
_runtimes: weakref.WeakSet[Any] = weakref.WeakSet()


def track(key: object, close: Callable[[], object]) -> None:
    """Keeps `key` alive until `forget`, and calls `close` at exit if that has not happened."""
    _closers[key] = close


def close_at_exit(runtime: object) -> None:
    """Its threads may call a Python adapter, so it must close while the interpreter can still run them."""
    _runtimes.add(runtime)


def forget(key: object) -> None:
    _closers.pop(key, None)


@atexit.register
def _close_all() -> None:
    for close in [*_closers.values(), *(runtime.close for runtime in _runtimes)]:
        try:
            close()
        except Exception:  # Nobody is left to tell, and the others must still be closed.
            continue


def _after_fork() -> None:
    _inherited.append(dict(_closers))
    _closers.clear()


os.register_at_fork(after_in_child=_after_fork)


class Job(concurrent.futures.Future[T]):
    """A blocking native call on a thread of its own. `stop` makes that call return soon."""

    def __init__(self, call: Callable[[], T], stop: Callable[[], object]) -> None:
        super().__init__()
        self.stop = stop
        self.set_running_or_notify_cancel()
        self._thread = threading.Thread(target=self._carry, args=(call,), name="agentbox", daemon=True)
        track(self, self.abandon)
        self._thread.start()

    def _carry(self, call: Callable[[], T]) -> None:
        try:
            self.set_result(call())
        except BaseException as error:
            self.set_exception(error)
        finally:
            forget(self)

    def abandon(self) -> None:
        """Stops the work and waits until it has been wound up."""
        if not self.done():
            self.stop()
        self._thread.join()

    def wait(self, timeout: float | None = None) -> T:
        """Ctrl-C stops the work before it is raised."""
        try:
            finished = concurrent.futures.wait([self], timeout).done
        except BaseException:
            self.abandon()
            raise
        if not finished:
            raise TimeoutError(f"still running after {timeout} seconds")
        return self.result()

    async def wait_async(self) -> T:
        """Cancelling the task stops the work, and waits until it has been wound up."""
        import asyncio  # It takes longer to import than all of this package.

        outcome = asyncio.wrap_future(self)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            self.stop()
            await asyncio.gather(outcome, return_exceptions=True)
            raise


def twin(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The same for asyncio, of a call that ends by itself. A cancelled task waits for that."""

    async def call(*arguments: P.args, **options: P.kwargs) -> T:
        return await Job(lambda: method(*arguments, **options), lambda: None).wait_async()

    call.__doc__ = f"As `{method.__name__}`, for asyncio."
    return call


def until(attempt: Callable[[float], T | None], timeout: float | None, stop: threading.Event | None = None) -> T | None:
    """Makes short native waits until one has an answer, the time is up or `stop` is set."""
    end = float("inf") if timeout is None else time.monotonic() + timeout
    while (answer := attempt(min(SLICE, max(end - time.monotonic(), 0)))) is None:
        if time.monotonic() >= end or (stop is not None and stop.is_set()):
            break
    return answer


async def stoppable(call: Callable[[threading.Event], T]) -> T:
    """Runs `call` on a thread. Cancelling the task sets its event, and waits until it has returned."""
    stop = threading.Event()
    return await Job(lambda: call(stop), stop.set).wait_async()


class Callbacks:
    """Keeps what a callback raises on a native thread, to raise it again in the caller's."""

    def __init__(self) -> None:
        self._error: BaseException | None = None

    def guard(
        self, callback: Callable[..., object] | None, convert: Callable[..., Any] | None = None
    ) -> Callable[..., object] | None:
        if callback is None:
            return None

        def guarded(*arguments: object) -> object:
            assert callback is not None
            try:
                return bool(callback(*arguments) if convert is None else callback(convert(*arguments)))
            except BaseException as error:
                self._error = self._error or error
                raise

        return guarded

    def call(self, native: Callable[[], T]) -> T:
        try:
            return native()
        except Exception:
            error, self._error = self._error, None
            if error is not None:
                raise error from None
            raise
