"""Run a command, and kill it at each file operation of its save in turn. Usage: FOLDER COPIES WORDS...

The command runs once up to the save. Each victim is a fork from there, and what it leaves is copied to COPIES/N.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from askance.api import model
from askance.cli.main import main
from askance.model.folder import _write

write_folder = model.write_folder


def die_at(step):
    steps = count()

    def hook(name, arguments):
        changes = name in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod")
        if (changes or (name == "open" and arguments[2] & os.O_WRONLY)) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def killed_at_each_step(*arguments):
    before = shutil.copytree(folder, copies / "old")
    for step in count():
        if not (victim := os.fork()):
            die_at(step)
            _write(*arguments[:3])  # The parent holds the lock.
            os._exit(0)
        status = os.waitpid(victim, 0)[1]
        shutil.move(folder, copies / (str(step) if status else "new"))
        shutil.copytree(before, folder)
        if not status:
            return write_folder(*arguments)
        assert os.WTERMSIG(status) == signal.SIGKILL
    return None


if __name__ == "__main__":
    folder, copies = map(Path, sys.argv[1:3])
    model.write_folder = killed_at_each_step
    main(sys.argv[3:])
