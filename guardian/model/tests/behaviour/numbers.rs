// SPDX-License-Identifier: BSD-3-Clause
//! More of Linux's arm64 interface: what the tests use, and the model's kernel does not.

macro_rules! numbers {
    ($($name:ident = $value:expr),* $(,)?) => { $(pub const $name: u64 = $value as i64 as u64;)* };
}

blindfold_model::system_calls! {
    GETXATTR = getxattr, LISTXATTR = listxattr, GETCWD = getcwd, EPOLL_CREATE1 = epoll_create1,
    DUP = dup, DUP3 = dup3, FCNTL = fcntl, IOCTL = ioctl, CLOSE = close, PIPE2 = pipe2,
    QUOTACTL = quotactl, GETDENTS64 = getdents64, LSEEK = lseek, SENDFILE = sendfile,
    PSELECT6 = pselect6, PPOLL = ppoll, SIGNALFD4 = signalfd4, READLINKAT = readlinkat,
    FSTAT = fstat, CAPGET = capget, CAPSET = capset, EXIT_GROUP = exit_group,
    SET_ROBUST_LIST = set_robust_list, GET_ROBUST_LIST = get_robust_list,
    NANOSLEEP = nanosleep, TIMER_CREATE = timer_create, TIMER_DELETE = timer_delete,
    PTRACE = ptrace, SIGALTSTACK = sigaltstack, RT_SIGSUSPEND = rt_sigsuspend,
    RT_SIGTIMEDWAIT = rt_sigtimedwait, GETGROUPS = getgroups, SETGROUPS = setgroups,
    UNAME = uname, ADJTIMEX = adjtimex, MQ_NOTIFY = mq_notify, MSGRCV = msgrcv,
    MSGSND = msgsnd, SEMGET = semget, SEMCTL = semctl, SEMOP = semop, SHMGET = shmget,
    SHMCTL = shmctl, SOCKET = socket, SOCKETPAIR = socketpair, BIND = bind,
    GETSOCKNAME = getsockname, RECVFROM = recvfrom, SETSOCKOPT = setsockopt,
    GETSOCKOPT = getsockopt, SENDMSG = sendmsg, RECVMSG = recvmsg, KEYCTL = keyctl,
    EXECVE = execve, MINCORE = mincore, SET_MEMPOLICY = set_mempolicy,
    RT_TGSIGQUEUEINFO = rt_tgsigqueueinfo, PERF_EVENT_OPEN = perf_event_open,
    ACCEPT4 = accept4, RECVMMSG = recvmmsg, WAIT4 = wait4,
    NAME_TO_HANDLE_AT = name_to_handle_at, OPEN_BY_HANDLE_AT = open_by_handle_at,
    SENDMMSG = sendmmsg, SCHED_SETATTR = sched_setattr, SECCOMP = seccomp, EXECVEAT = execveat,
    REMAP_FILE_PAGES = remap_file_pages,
    PREADV2 = preadv2, CLONE3 = clone3, CLOSE_RANGE = close_range, FUTEX_WAITV = futex_waitv,
}

numbers! { EPERM = -1, EIO = -5, ENOTTY = -25, EOVERFLOW = -75, FIRST_ERROR = -4095 }

numbers! {
    PROT_GROWSDOWN = 0x100_0000, MAP_GROWSDOWN = 0x100, MAP_DENYWRITE = 0x800, MAP_DROPPABLE = 8,
    MAP_HUGETLB = 0x4_0000, MAP_FIXED_NOREPLACE = 0x10_0000, MREMAP_DONTUNMAP = 4,
    MADV_FREE = 8, MADV_DOFORK = 11, MADV_MERGEABLE = 12, MADV_UNMERGEABLE = 13,
    MADV_KEEPONFORK = 19, MADV_DONTNEED_LOCKED = 24, MADV_COLLAPSE = 25, MADV_HWPOISON = 100,
    SHM_RDONLY = 0o10000, SHM_REMAP = 0o40000, SHM_EXEC = 0o100000,
}

numbers! {
    CLONE_FILES = 0x400,
    CLONE_PIDFD = 0x1000, CLONE_SETTLS = 0x8_0000, CLONE_CHILD_CLEARTID = 0x20_0000,
    CLONE_CHILD_SETTID = 0x100_0000, CLONE_CLEAR_SIGHAND = 0x1_0000_0000_u64,
}

numbers! {
    SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGKILL = 9, SIGSTOP = 19,
    SIG_BLOCK = 0, SIG_UNBLOCK = 1, SIG_DFL = 0, SIG_IGN = 1,
    SA_RESTORER = 0x400_0000, SA_ONSTACK = 0x800_0000, SA_NODEFER = 0x4000_0000,
    SA_RESETHAND = 0x8000_0000_u64, SS_ONSTACK = 1, SS_DISABLE = 2, SS_AUTODISARM = 0x8000_0000_u64,
    FRAME_STACK = 144, FRAME_MASK = 168, FRAME_FAULT_ADDRESS = 304,
    FRAME_PSTATE = 576, FRAME_SIMD = 592,
}

numbers! {
    FUTEX_WAIT = 0, FUTEX_WAKE = 1, FUTEX_WAKE_OP = 5, FUTEX_LOCK_PI = 6, FUTEX_UNLOCK_PI = 7,
    FUTEX_CMP_REQUEUE_PI = 12, FUTEX_PRIVATE_FLAG = 0x80, FUTEX_WAITERS = 0x8000_0000_u64,
    FUTEX_OWNER_DIED = 0x4000_0000, EPOLL_CTL_ADD = 1, EPOLL_CTL_DEL = 2, EPOLL_CTL_MOD = 3,
    MSG_TRUNC = 0x20,
}

numbers! {
    AF_UNIX = 1, AF_INET = 2, SOCK_STREAM = 1, SOCK_DGRAM = 2, TCGETS = 0x5401, PR_SET_NAME = 15,
}
