"""A site's worker, with its steps called one by one."""

import shutil
from contextlib import suppress

from lesionscore import api
from lesionscore.api.hosting import Hosting
from lesionscore.errors import Failure
from lesionscore.hosting import checking, storing
from lesionscore.hosting.upload_record import Options


class Server:
    def __init__(self, root):
        self.root, self.repository = root, api.Repository(root)
        self.hosting = Hosting(self.repository)
        self.uploads = self.hosting.uploads
        for name, role in (("team", "team"), ("boss", "manager")):
            self.hosting.accounts.add(name, role)
        self.accounts = {each.name: each for each in self.hosting.accounts.all()}

    def arrived(self, name, folder, **options):
        upload = self.uploads.begin(self.accounts[name], folder.name, Options(**options))
        copy = shutil.copytree if folder.is_dir() else shutil.copy
        copy(folder, self.uploads.folder(upload) / folder.name)
        return self.uploads.send(upload.id)

    def sent(self, name, folder, **options):
        return self.checked(self.arrived(name, folder, **options))

    def checked(self, upload):
        if not self.uploads.get(upload.id).has_passed:
            checking.check(self.root, self.uploads, upload.id)
        storing.store(self.root, self.uploads, upload.id)
        with suppress(Failure, OSError):
            storing.record_rejections(self.root, self.uploads)
        return self.uploads.get(upload.id)

    def agreed(self, upload):
        return self.checked(self.uploads.send(upload.id, uses_look=True))

    def scored(self, upload):
        storing.score(self.root, self.uploads)
        return self.uploads.get(upload.id)

    def previewed(self, name, path, track, set_name="validation", further=None, **options):
        """As the upload page sends it. Without a model, it holds labels."""
        plain = {"track": track} | ({} if options.get("model") else {"reviewed": True})
        files = {f"source/{path.name}": path}
        for option, file in (further or {}).items():
            plain[option] = f"{option}/{file.name}"
            files[plain[option]] = file
        sent = Options(plain=plain, set=set_name, preview=True, source=next(iter(files)), **options)
        upload = self.uploads.begin(self.accounts[name], "upload", sent)
        for inside, file in files.items():
            (target := self.uploads.folder(upload) / "upload" / inside).parent.mkdir(parents=True)
            (shutil.copytree if file.is_dir() else shutil.copy)(file, target)
        return self.checked(self.uploads.send(upload.id))

    def answered(self, upload, answers=None):
        """Each other question gets the answer that its page offers first."""
        offered = {
            each.id: each.suggested
            for each in upload.questions
            if each.suggested and (each.is_pressing or each.id not in upload.answers)
        }
        self.uploads.answer(upload.id, offered | (answers or {}))
        return self.checked(upload)
