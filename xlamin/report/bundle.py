"""Reads and writes a bundle's files. The draft goes last, so a bundle that has one is whole."""

import zipfile
import zlib
from pathlib import Path

import msgspec

from xlamin import limits, storage
from xlamin.errors import XlaminError
from xlamin.lift.script import Repro
from xlamin.program.graph import Program
from xlamin.report import draft, page
from xlamin.report.dumps import Dumps
from xlamin.report.privacy import scrubbed
from xlamin.report.record import Report

LINK = "new-issue-link.txt"  # it is thousands of characters long, and would push the results off the screen
_FILES = ("original.mlir", "reduced.mlir", "reduced.hlo", "reduced.optimized.hlo", "report.html", LINK)
_USERS_TEXT = ("function", "why", "signature", "message", "output", "test", "sources", "places", "detail")
_ZIP_OVERHEAD = 100_000


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def text(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="utf-8-sig")
        except (FileNotFoundError, UnicodeDecodeError):
            raise XlaminError(
                f"{self.folder / name} is missing or damaged. Restore it, or run reduce with --resume."
            ) from None

    def report(self) -> Report:
        return Report.read(self.folder / "report.json")

    def confirmed_report(self) -> Report:
        report = self.report()
        if not report.confirmed or report.environment is None:
            raise XlaminError(f"{self.folder} holds no confirmed result. Finish it with xlamin reduce --resume.")
        return report

    @property
    def has_repro(self) -> bool:
        """Returns whether the folder has repro.py, and any data that it reads."""
        return (self.folder / "repro.py").exists() and (self.has_data or "inputs.npz" not in self.text("repro.py"))

    @property
    def is_whole(self) -> bool:
        has_all = self.has_repro and all((self.folder / name).exists() for name in _FILES)
        return has_all and zipfile.is_zipfile(self.folder / "attachments.zip")

    def repro(self, report: Report) -> Repro:
        return Repro(self.text("repro.py"), version=report.other_version, folder=self.folder)

    @property
    def has_data(self) -> bool:
        return (self.folder / "inputs.npz").exists()

    def write_report(self, report: Report) -> Report:
        """Gives the report as it was written, without paths and names."""
        clean = msgspec.convert(scrubbed(report, _USERS_TEXT), Report[report.criterion.seen])  # type: ignore[name-defined]
        storage.write_json(self.folder / "report.json", clean, readable=True)
        return clean

    def write_best_so_far(self, repro: Repro, mlir: str, report: Report) -> None:
        for stale in ("issue.md", LINK, "attachments.zip", "report.html", "reduced.hlo", "reduced.optimized.hlo"):
            (self.folder / stale).unlink(missing_ok=True)
        repro.write(self.folder)
        storage.write_text(self.folder / "reduced.mlir", mlir)
        self.write_report(report)

    def write_dumps(self, own: Dumps, posted: Dumps) -> None:
        """Writes the repro's own modules to the folder, and to the zip those that were compiled without any data."""
        for name, text in own.modules.items():
            storage.write_text(self.folder / name, text)
        self._write_attachments({"repro.py": self.text("repro.py")} | posted.modules | posted.files, posted.code)

    def _write_attachments(self, texts: dict[str, str], code: dict[str, bytes]) -> None:
        room = limits.ATTACHMENT_BYTES - _ZIP_OVERHEAD
        with (
            storage.replacing(self.folder / "attachments.zip") as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for name, content in ({name: text.encode() for name, text in texts.items()} | code).items():
                if file.tell() + len(zlib.compress(content)) + 2 * len(name) + 100 < room:
                    archive.writestr(name, content)

    def _take_data_out_of_attachments(self) -> None:
        """Leaves only the script in a zip that has inputs.npz, as the earliest did. Its dumps hold that data too."""
        if self.has_data and "inputs.npz" in self.attached():
            self._write_attachments({"repro.py": self.text("repro.py")}, {})

    def _posted_hlo(self) -> str:
        if not self.has_data:
            return self.text("reduced.hlo")
        if "reduced.hlo" not in self.attached():
            return "// It is left out, since it may hold the reporter's values. The script makes it."
        with zipfile.ZipFile(self.folder / "attachments.zip") as archive:
            return archive.read("reduced.hlo").decode()

    def attached(self) -> list[str]:
        try:
            with zipfile.ZipFile(self.folder / "attachments.zip") as archive:
                return archive.namelist()
        except (FileNotFoundError, zipfile.BadZipFile):
            raise XlaminError(
                f"{self.folder / 'attachments.zip'} is missing or damaged. Run reduce with --resume."
            ) from None

    def baseline_hlo(self) -> str:
        names = [
            name for name in self.attached() if name.startswith("fast/") and name.endswith("after_optimizations.txt")
        ]
        with zipfile.ZipFile(self.folder / "attachments.zip") as archive:
            return "\n".join(archive.read(name).decode() for name in names)

    def publish(self, report: Report, program: Program) -> Report:
        report = self.write_report(report)
        self._take_data_out_of_attachments()
        storage.write_text(self.folder / "report.html", page.render(report, program, self.text("repro.py")))
        texts = {"repro.py": self.text("repro.py"), "reduced.hlo": self._posted_hlo()}
        text = draft.render(report, texts, self.attached(), has_data=self.has_data)
        storage.write_text(self.folder / LINK, draft.new_issue_link(report, text) + "\n")
        storage.write_text(self.folder / "issue.md", text)
        return report
