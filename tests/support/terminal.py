"""A program on a real pseudo-terminal."""

import fcntl
import os
import select
import struct
import termios

from support.world import wait_until


class Terminal:
    def __init__(self, world, *argv, env=None):
        self.master, self.slave = os.openpty()
        self.resize(30, 100)
        self.mode_before = self.mode()
        self.screen = ""
        self.child = world.spawn(
            "setsid",
            "--ctty",
            *argv,
            env={"TERM": "xterm"} | (env or {}),
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
        )

    def mode(self):
        return termios.tcgetattr(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.screen += os.read(self.master, 65536).decode(errors="replace")
        return self.screen

    def expect(self, text):
        try:
            wait_until(lambda: text in self.read())
        except AssertionError:
            raise AssertionError(f"{text!r} is not in {self.screen!r}") from None

    def finish(self):
        wait_until(lambda: self.read() is not None and self.child.poll() is not None)
        self.read()
        return self.child.returncode
