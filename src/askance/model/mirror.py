"""A model folder in an object store, worked on through a local copy. Replacing its model.json is the one commit."""

import shutil
import tempfile
import weakref
from contextlib import ExitStack
from pathlib import Path

from askance.basics.errors import AskanceError
from askance.basics.files import checksum_of
from askance.model.folder import MANIFEST
from askance.sources.objects import Remote


class Mirror:
    """The copy lasts as long as this object does."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.path = Path(tempfile.mkdtemp(prefix="askance-"), "model")
        weakref.finalize(self, shutil.rmtree, self.path.parent, ignore_errors=True)
        self._objects = {each.key.removeprefix(remote.key).lstrip("/"): each for each in remote.listed()}
        if self._objects and MANIFEST not in self._objects:
            raise AskanceError(f"{remote} holds files, but no askance model. Choose another place.")
        for name, each in self._objects.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(each.read_bytes())
        self._before = self._checksums()

    def upload(self) -> None:
        """Send what has changed. Files are named by their content, so the old model is whole until the commit."""
        after, remote = self._checksums(), self._remote
        changed = [name for name in after if after[name] != self._before.get(name) and name != MANIFEST]
        with ExitStack() as undoing:
            for name in (name for name in changed if name not in self._before):
                (remote / name).put(self.path / name)
                undoing.callback((remote / name).delete)
            old = self._objects.get(MANIFEST)
            (remote / MANIFEST).put(self.path / MANIFEST, {"e_tag": old.tag} if old else "create")
            undoing.pop_all()
        for name in self._before:
            if name in changed:
                (remote / name).put(self.path / name)
            elif name not in after:
                (remote / name).delete()

    def _checksums(self) -> dict[str, str]:
        files = (file for file in self.path.rglob("[!.]*") if file.is_file())
        return {file.relative_to(self.path).as_posix(): checksum_of(file) for file in files}
