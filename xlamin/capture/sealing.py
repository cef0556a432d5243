"""Cuts a process off from everything outside it, for good, so that the user's code can run again and do no harm.

It takes Linux. What is already open is replaced or made read-only, and the kernel refuses all else that reaches out.
"""

import ctypes
import errno
import mmap
import os
from collections.abc import Container
from functools import cache
from pathlib import Path

# The system calls that only compute, read, or act on what `close_off` has left open. All others fail.
_HARMLESS = """
    read readv pread64 write writev pwrite64 fsync fdatasync close lseek dup dup3 fcntl pipe2 poll ppoll
    stat lstat fstat newfstatat statx getdents64 getcwd readlink readlinkat access faccessat faccessat2
    mmap mprotect munmap mremap madvise brk
    clone clone3 futex set_robust_list rseq sched_yield sched_getaffinity exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack setitimer clock_gettime clock_nanosleep
    getrandom getpid gettid getuid geteuid getgid getegid getrusage uname sysinfo
"""
_WRITING_FLAGS = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
_ALLOW, _FAIL_WITH, _MASKED_EQUAL = 0x7FFF0000, 0x00050000, 7  # from seccomp.h


class _ArgumentTest(ctypes.Structure):
    _fields_ = [
        ("position", ctypes.c_uint),
        ("comparison", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    ]


@cache
def _libseccomp() -> ctypes.CDLL:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    return library


def is_possible() -> bool:
    try:
        return bool(_libseccomp())
    except OSError:
        return False


def close_off(kept: Container[int]) -> None:
    """Takes away the open files, sockets and devices, other than the `kept` descriptors, and shared memory.

    A write to a descriptor then goes nowhere, so a log does no harm. A write to a mapped file kills the process.
    """
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor not in kept:
            os.dup2(nowhere, descriptor)
    libc = ctypes.CDLL(None, use_errno=True)
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, _, _, _, *path = line.split(maxsplit=5)
        start, end = (int(each, 16) for each in addresses.split(b"-"))
        span, name = (ctypes.c_void_p(start), ctypes.c_size_t(end - start)), b"".join(path)
        if name.startswith(b"/dev/") and not name.startswith((b"/dev/shm/", b"/dev/zero")):
            libc.munmap(*span)  # a mapping would hold the accelerator, as a descriptor does
        elif permissions.endswith(b"s") and b"w" in permissions and libc.mprotect(*span, mmap.PROT_READ):
            raise OSError(ctypes.get_errno(), "Shared memory cannot be made read-only")


def forbid_reaching_out() -> None:
    """Leaves this thread, and those that it starts, unable to change a file, connect, run a program or signal."""
    seccomp = _libseccomp()
    rules = ctypes.c_void_p(seccomp.seccomp_init(_FAIL_WITH | errno.EACCES))
    for name in _HARMLESS.split():
        seccomp.seccomp_rule_add_array(rules, _ALLOW, seccomp.seccomp_syscall_resolve_name(name.encode()), 0, None)
    only_to_read = ctypes.byref(_ArgumentTest(2, _MASKED_EQUAL, _WRITING_FLAGS, os.O_RDONLY))
    seccomp.seccomp_rule_add_array(rules, _ALLOW, seccomp.seccomp_syscall_resolve_name(b"openat"), 1, only_to_read)
    if error := seccomp.seccomp_load(rules):
        raise OSError(-error, "This kernel cannot filter system calls")
