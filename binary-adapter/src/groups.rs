// SPDX-License-Identifier: BSD-3-Clause
//! The system calls of arm64 Linux 6.1, each in one group.

/// A group's name, and its calls with their numbers.
pub type Group = (&'static str, &'static [(&'static str, u64)]);

macro_rules! groups {
    ($($group:ident { $($name:ident $number:literal),* })*) => {
        /// Every group.
        pub const GROUPS: &[Group] =
            &[$((stringify!($group), &[$((stringify!($name), $number)),*])),*];
    };
}

groups! {
    // The process's own memory, locks, signal handlers and timers, its ids, and the time.
    basic {
        exit 93, exit_group 94, set_tid_address 96, futex 98, set_robust_list 99, nanosleep 101,
        getitimer 102, setitimer 103, timer_create 107, timer_gettime 108, timer_getoverrun 109,
        timer_settime 110, timer_delete 111, clock_gettime 113, clock_getres 114,
        clock_nanosleep 115, sched_getaffinity 123, sched_yield 124, restart_syscall 128,
        sigaltstack 132, rt_sigsuspend 133, rt_sigaction 134, rt_sigprocmask 135, rt_sigpending 136,
        rt_sigtimedwait 137, rt_sigreturn 139, getresuid 148, getresgid 150, times 153,
        getgroups 158, uname 160, getrlimit 163, getrusage 165, getcpu 168, gettimeofday 169,
        getpid 172, getppid 173, getuid 174, geteuid 175, getgid 176, getegid 177, gettid 178,
        sysinfo 179, brk 214, munmap 215, mremap 216, mmap 222, mprotect 226, msync 227,
        mincore 232, madvise 233, getrandom 278, membarrier 283, futex_waitv 449
    }
    // Descriptors that are open, pipes, and waiting for events.
    io {
        eventfd2 19, epoll_create1 20, epoll_ctl 21, epoll_pwait 22, dup 23, dup3 24, fcntl 25,
        ioctl 29, flock 32, fstatfs 44, ftruncate 46, fallocate 47, close 57, pipe2 59,
        getdents64 61, lseek 62, read 63, write 64, readv 65, writev 66, pread64 67, pwrite64 68,
        preadv 69, pwritev 70, sendfile 71, pselect6 72, ppoll 73, signalfd4 74, vmsplice 75,
        splice 76, tee 77, fstat 80, fsync 82, fdatasync 83, sync_file_range 84, timerfd_create 85,
        timerfd_settime 86, timerfd_gettime 87, readahead 213, fadvise64 223, memfd_create 279,
        copy_file_range 285, preadv2 286, pwritev2 287, close_range 436, epoll_pwait2 441
    }
    // Opening, examining and changing files and folders. It includes what `/proc` offers.
    files {
        setxattr 5, lsetxattr 6, fsetxattr 7, getxattr 8, lgetxattr 9, fgetxattr 10, listxattr 11,
        llistxattr 12, flistxattr 13, removexattr 14, lremovexattr 15, fremovexattr 16, getcwd 17,
        inotify_init1 26, inotify_add_watch 27, inotify_rm_watch 28, mknodat 33, mkdirat 34,
        unlinkat 35, symlinkat 36, linkat 37, renameat 38, statfs 43, truncate 45, faccessat 48,
        chdir 49, fchdir 50, fchmod 52, fchmodat 53, fchownat 54, fchown 55, openat 56,
        readlinkat 78, newfstatat 79, sync 81, utimensat 88, umask 166, name_to_handle_at 264,
        open_by_handle_at 265, syncfs 267, renameat2 276, statx 291, openat2 437, faccessat2 439
    }
    // Sockets.
    network {
        socket 198, socketpair 199, bind 200, listen 201, accept 202, connect 203, getsockname 204,
        getpeername 205, sendto 206, recvfrom 207, setsockopt 208, getsockopt 209, shutdown 210,
        sendmsg 211, recvmsg 212, accept4 242, recvmmsg 243, sendmmsg 269
    }
    // Threads, children and sessions.
    process {
        waitid 95, setpgid 154, getpgid 155, getsid 156, setsid 157, prctl 167, clone 220,
        wait4 260, clone3 435
    }
    // Running another program, which this policy does not bind.
    exec {
        execve 221, execveat 281
    }
    // Sending signals.
    signal {
        kill 129, tkill 130, tgkill 131, rt_sigqueueinfo 138, rt_tgsigqueueinfo 240,
        pidfd_send_signal 424, pidfd_open 434
    }
    // Message queues, semaphores and shared segments.
    ipc {
        mq_open 180, mq_unlink 181, mq_timedsend 182, mq_timedreceive 183, mq_notify 184,
        mq_getsetattr 185, msgget 186, msgctl 187, msgrcv 188, msgsnd 189, semget 190, semctl 191,
        semtimedop 192, semop 193, shmget 194, shmctl 195, shmat 196, shmdt 197
    }
    // Limits, priorities, scheduling, and where memory lies.
    resources {
        ioprio_set 30, ioprio_get 31, sched_setparam 118, sched_setscheduler 119,
        sched_getscheduler 120, sched_getparam 121, sched_setaffinity 122,
        sched_get_priority_max 125, sched_get_priority_min 126, sched_rr_get_interval 127,
        setpriority 140, getpriority 141, setrlimit 164, mlock 228, munlock 229, mlockall 230,
        munlockall 231, remap_file_pages 234, mbind 235, get_mempolicy 236, set_mempolicy 237,
        prlimit64 261, sched_setattr 274, sched_getattr 275, mlock2 284, set_mempolicy_home_node 450
    }
    // Users, capabilities, keys, namespaces and sandboxes.
    identity {
        chroot 51, capget 90, capset 91, personality 92, unshare 97, setregid 143, setgid 144,
        setreuid 145, setuid 146, setresuid 147, setresgid 149, setfsuid 151, setfsgid 152,
        setgroups 159, add_key 217, request_key 218, keyctl 219, setns 268, seccomp 277,
        landlock_create_ruleset 444, landlock_add_rule 445, landlock_restrict_self 446
    }
    // Reaching into other processes.
    debug {
        get_robust_list 100, ptrace 117, migrate_pages 238, move_pages 239, perf_event_open 241,
        process_vm_readv 270, process_vm_writev 271, kcmp 272, pidfd_getfd 438, process_madvise 440,
        process_mrelease 448
    }
    // Mounts, modules, swap, the clock and the rest of the machine's administration.
    system {
        umount2 39, mount 40, pivot_root 41, vhangup 58, quotactl 60, acct 89, init_module 105,
        delete_module 106, clock_settime 112, syslog 116, reboot 142, sethostname 161,
        setdomainname 162, settimeofday 170, adjtimex 171, swapon 224, swapoff 225,
        fanotify_init 262, fanotify_mark 263, clock_adjtime 266, finit_module 273, open_tree 428,
        move_mount 429, fsopen 430, fsconfig 431, fsmount 432, fspick 433, mount_setattr 442,
        quotactl_fd 443
    }
    // The Guardian refuses these anyway.
    unsupported {
        io_setup 0, io_destroy 1, io_submit 2, io_cancel 3, io_getevents 4, lookup_dcookie 18,
        nfsservctl 42, kexec_load 104, bpf 280, userfaultfd 282, pkey_mprotect 288, pkey_alloc 289,
        pkey_free 290, io_pgetevents 292, rseq 293, kexec_file_load 294, io_uring_setup 425,
        io_uring_enter 426, io_uring_register 427, memfd_secret 447
    }
}
