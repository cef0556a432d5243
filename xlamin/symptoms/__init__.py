"""Which difference between two sides counts."""

from xlamin.symptoms.base import Symptom
from xlamin.symptoms.compile import Compile
from xlamin.symptoms.crash import Crash
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.run import Run
from xlamin.symptoms.users_test import UsersTest

SYMPTOMS: dict[str, type[Symptom]] = {kind.name: kind for kind in (Crash, Mismatch, Run, Compile, UsersTest)}
