"""A site's worker, with its steps called one by one."""

import shutil

from lesionscore import api
from lesionscore.api.hosting import Hosting
from lesionscore.hosting import worker
from lesionscore.hosting.uploads import Options


class Server:
    def __init__(self, root):
        self.root, self.repository = root, api.Repository(root)
        self.hosting = Hosting(self.repository)
        self.uploads = self.hosting.uploads
        for name, role in (("team", "team"), ("boss", "manager")):
            self.hosting.accounts.add(name, role)
        self.accounts = {each.name: each for each in self.hosting.accounts.all()}

    def sent(self, name, folder, **options):
        upload = self.uploads.begin(self.accounts[name], folder.name, Options(**options))
        copy = shutil.copytree if folder.is_dir() else shutil.copy
        copy(folder, self.uploads.folder(upload) / folder.name)
        return self.checked(self.uploads.send(upload.id))

    def checked(self, upload):
        worker.check(self.root, self.uploads, upload.id)
        return self.uploads.get(upload.id)

    def agreed(self, upload):
        return self.checked(self.uploads.send(upload.id, uses_look=True))

    def scored(self, upload):
        worker.score(self.root, self.uploads)
        return self.uploads.get(upload.id)
