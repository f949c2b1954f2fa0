"""Running programs, and waiting for what they do."""

import contextlib
import socket
import subprocess
import time
import urllib.error
import urllib.request

# In seconds. Only a failure takes this long, however busy the machine is.
PATIENCE = 180

_reservations = []


class ProgramError(Exception):
    """Holds the program's standard error."""


def run(*command, stdin=None, env=None):
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        env=env,
        text=True,
        capture_output=True,
        timeout=PATIENCE,
    )
    if done.returncode != 0:
        raise ProgramError(done.stderr or done.stdout)
    return done.stdout


@contextlib.contextmanager
def running(command, log, **options):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        # pytest shows this if the test has failed.
        print(f"--- {log.name}\n{log.read_text()[-4000:]}")


def eventually(what, look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.2)
    return found


def free_port():
    """A port that refuses connections until a server that sets SO_REUSEADDR listens on it.

    It stays bound, so that Linux gives it to no other program meanwhile.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    _reservations.append(reservation)
    return reservation.getsockname()[1]


def http_get(port, path):
    """The status and body from a port of this machine, or no status if nothing listens."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return None, str(error)
