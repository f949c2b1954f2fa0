"""The job that the tests submit. Its first argument says what it does."""

import sys
import time
from pathlib import Path

MIB = 1024 * 1024


def say(text):
    print(text)


def throw(message):
    raise ValueError(message)


def write_lines(count):
    for number in range(1, int(count) + 1):
        print(f"INFO Executor: Finished task {number} in stage {number // 1000}")


def follow(path):
    """Prints each line that is added to a file, until one says `end`."""
    with Path(path).open() as cues:
        while (line := cues.readline()) != "end\n":
            if line:
                print(line, end="")
            else:
                time.sleep(0.1)


def fill_heap(mebibytes):
    """Asks the driver's JVM for one array of this size."""
    from pyspark import SparkContext

    SparkContext._ensure_initialized()
    gateway = SparkContext._gateway
    gateway.jvm.java.nio.ByteBuffer.allocate(int(mebibytes) * MIB)
    print("Loaded the sessions of 1,204 shops")


acts = {act.__name__: act for act in (say, throw, write_lines, follow, fill_heap)}
acts[sys.argv[1]](*sys.argv[2:])
