"""Runs the WebAssembly module that its argument names on wasmtime.

It answers the requests that bench/src/checks/process.rs describes.
"""

import sys
import time
from pathlib import Path

import wasmtime

PAGE_BYTES = 1 << 16


class Driver:
    """One instance, with the kernels' buffer after the module's own memory."""

    def __init__(self, path):
        self.store = wasmtime.Store()
        module = wasmtime.Module.from_file(self.store.engine, path)
        self.exports = wasmtime.Instance(self.store, module, []).exports(self.store)
        self.memory = self.exports["memory"]
        self.start = self.end = self.memory.data_len(self.store)

    def load(self, path):
        """Makes the file's bytes the buffer."""
        data = Path(path).read_bytes()
        self.end = self.start + len(data)
        lacking = self.end - self.memory.data_len(self.store)
        self.memory.grow(self.store, max(0, lacking // PAGE_BYTES + 1))
        self.memory.write(self.store, data, self.start)

    def save(self, path):
        """Writes the buffer to the file."""
        Path(path).write_bytes(self.memory.read(self.store, self.start, self.end))

    def run(self, name, times, length, *slices):
        """Gives the nanoseconds of the runs."""
        repeat = self.exports[f"repeat_{name}"]
        arguments = [it for at in slices[1::2] for it in (self.start + int(at), int(length))]

        start = time.thread_time_ns()
        repeat(self.store, int(times), *arguments)
        return time.thread_time_ns() - start


def main():
    """Answers each line of standard input."""
    driver = Driver(sys.argv[1])
    for line in sys.stdin:
        verb, *words = line.rstrip("\n").split("\t")
        print(getattr(driver, verb)(*words) or 0, flush=True)


main()
