// SPDX-License-Identifier: BSD-3-Clause
//! The requests of `ioctl`. The size that one encodes is often not the size that it uses, so one
//! that is not listed is refused.

use super::rule::{Kind::*, Returns::*, Rule::*, Size::*, *};
use super::structures::INTERFACE_ADDRESS;
use crate::arch::Arguments;
use crate::arch::linux::ENOTTY;
use crate::platform::Machine;

/// A descriptor, a request, and this. A driver may answer any request with a number.
macro_rules! with {
    ($($kind:expr)?) => { Pass(&[Int, Int, $($kind)?], Number) };
}

commands! { rule(|given| given[1]) or Refuse(ENOTTY);
    // Terminals
    0x5401 TCGETS | 0x5456 TIOCGLCKTRMIOS => with!(Out(Fixed(36))),
    0x5402 TCSETS | 0x5403 TCSETSW | 0x5404 TCSETSF => with!(In(Fixed(36))),
    0x802c542a TCGETS2 => with!(Out(Fixed(44))),
    0x402c542b TCSETS2 | 0x402c542c TCSETSW2 | 0x402c542d TCSETSF2 => with!(In(Fixed(44))),
    0x5405 TCGETA => with!(Out(Fixed(18))),
    0x5406 TCSETA | 0x5407 TCSETAW | 0x5408 TCSETAF => with!(In(Fixed(18))),
    0x5409 TCSBRK | 0x540a TCXONC | 0x540b TCFLSH | 0x540e TIOCSCTTY | 0x5425 TCSBRKP => with!(Int),
    0x40045436 TIOCSIG | 0x545c TIOCMIWAIT => with!(Int),
    0x5441 TIOCGPTPEER => Pass(&[Int, Int, Int], Descriptor),
    0x5457 TIOCSLCKTRMIOS => with!(In(Fixed(36))),
    0x540c TIOCEXCL | 0x540d TIOCNXCL | 0x541d TIOCCONS | 0x5422 TIOCNOTTY => with!(),
    0x5427 TIOCSBRK | 0x5428 TIOCCBRK | 0x5437 TIOCVHANGUP => with!(),
    0x540f TIOCGPGRP | 0x5411 TIOCOUTQ | 0x5415 TIOCMGET | 0x5424 TIOCGETD => with!(Out(INT)),
    0x5429 TIOCGSID | 0x80045430 TIOCGPTN | 0x80045432 TIOCGDEV => with!(Out(INT)),
    0x5410 TIOCSPGRP | 0x5416 TIOCMBIS | 0x5417 TIOCMBIC | 0x5418 TIOCMSET => with!(In(INT)),
    0x5420 TIOCPKT | 0x5423 TIOCSETD | 0x40045431 TIOCSPTLCK => with!(In(INT)),
    0x80045438 TIOCGPKT | 0x80045439 TIOCGPTLCK | 0x80045440 TIOCGEXCL => with!(Out(INT)),
    0x5419 TIOCGSOFTCAR | 0x5459 TIOCSERGETLSR => with!(Out(INT)),
    0x541a TIOCSSOFTCAR => with!(In(INT)),
    0x541e TIOCGSERIAL => with!(Out(Fixed(72))),
    0x541f TIOCSSERIAL => with!(In(Fixed(72))),
    0x542e TIOCGRS485 => with!(Out(Fixed(32))),
    0x542f TIOCSRS485 => with!(InOut(Fixed(32))),
    0x545d TIOCGICOUNT => with!(Out(Fixed(80))),
    0x5412 TIOCSTI => with!(In(Fixed(1))),
    0x5413 TIOCGWINSZ => with!(Out(LONG)),
    0x5414 TIOCSWINSZ => with!(In(LONG)),
    // Files
    0x5450 FIONCLEX | 0x5451 FIOCLEX | 0xc0045877 FIFREEZE | 0xc0045878 FITHAW => with!(),
    0x5421 FIONBIO | 0x5452 FIOASYNC | 0x40086602 FS_IOC_SETFLAGS => with!(In(INT)),
    0x541b FIONREAD | 0x2 FIGETBSZ | 0x80086601 FS_IOC_GETFLAGS => with!(Out(INT)),
    0x80087601 FS_IOC_GETVERSION => with!(Out(INT)),
    0x1 FIBMAP => with!(InOut(INT)),
    0x5460 FIOQSIZE => with!(Out(LONG)),
    0x40049409 FICLONE => with!(Int),
    0x4020940d FICLONERANGE => with!(In(Fixed(32))),
    0x801c581f FS_IOC_FSGETXATTR => with!(Out(Fixed(28))),
    0x401c5820 FS_IOC_FSSETXATTR => with!(In(Fixed(28))),
    0xc0185879 FITRIM => with!(InOut(Fixed(24))),
    0xb701 NS_GET_USERNS | 0xb702 NS_GET_PARENT => Pass(&[Int, Int], Descriptor),
    0xb703 NS_GET_NSTYPE => with!(),
    0xb704 NS_GET_OWNER_UID | 0x80045200 RNDGETENTCNT => with!(Out(INT)),
    0x80247009 RTC_RD_TIME => with!(Out(Fixed(36))),
    0x4024700a RTC_SET_TIME => with!(In(Fixed(36))),
    // Performance counters
    0x2400 PERF_EVENT_IOC_ENABLE | 0x2401 PERF_EVENT_IOC_DISABLE => with!(Int),
    0x2402 PERF_EVENT_IOC_REFRESH | 0x2403 PERF_EVENT_IOC_RESET => with!(Int),
    0x2405 PERF_EVENT_IOC_SET_OUTPUT => with!(Long),
    0x40082404 PERF_EVENT_IOC_PERIOD => with!(In(LONG)),
    0x80082407 PERF_EVENT_IOC_ID => with!(Out(LONG)),
    // Block devices
    0x125f BLKRRPART | 0x1261 BLKFLSBUF | 0x4c01 LOOP_CLR_FD | 0x4c07 LOOP_SET_CAPACITY => with!(),
    0x4c82 LOOP_CTL_GET_FREE => with!(),
    0x1262 BLKRASET | 0x4c08 LOOP_SET_DIRECT_IO | 0x4c09 LOOP_SET_BLOCK_SIZE => with!(Long),
    0x4c00 LOOP_SET_FD | 0x4c06 LOOP_CHANGE_FD | 0x4c80 LOOP_CTL_ADD => with!(Int),
    0x4c81 LOOP_CTL_REMOVE => with!(Int),
    0x125d BLKROSET | 0x40081271 BLKBSZSET => with!(In(INT)),
    0x125e BLKROGET | 0x1268 BLKSSZGET | 0x80081270 BLKBSZGET | 0x1278 BLKIOMIN => with!(Out(INT)),
    0x1279 BLKIOOPT | 0x127a BLKALIGNOFF | 0x127b BLKPBSZGET => with!(Out(INT)),
    0x127c BLKDISCARDZEROES => with!(Out(INT)),
    0x1260 BLKGETSIZE | 0x1263 BLKRAGET | 0x80081272 BLKGETSIZE64 => with!(Out(LONG)),
    0x1277 BLKDISCARD | 0x127f BLKZEROOUT => with!(In(Fixed(16))),
    0x4c02 LOOP_SET_STATUS => with!(In(Fixed(160))),
    0x4c03 LOOP_GET_STATUS => with!(Out(Fixed(160))),
    0x4c04 LOOP_SET_STATUS64 => with!(In(Fixed(232))),
    0x4c05 LOOP_GET_STATUS64 => with!(Out(Fixed(232))),
    0x4c0a LOOP_CONFIGURE => with!(In(Fixed(304))),
    // Sockets and network interfaces
    0x8901 FIOSETOWN | 0x8902 SIOCSPGRP => with!(In(INT)),
    0x8905 SIOCATMARK | 0x894b SIOCOUTQNSD => with!(SocketState),
    0x8903 FIOGETOWN | 0x8904 SIOCGPGRP | 0x800454cf TUNGETFEATURES => with!(Out(INT)),
    0x8906 SIOCGSTAMP | 0x8907 SIOCGSTAMPNS => with!(Out(TIME)),
    0x8912 SIOCGIFCONF => with!(Interfaces),
    0x8910 SIOCGIFNAME => with!(NameInterface),
    0x8913 SIOCGIFFLAGS | 0x891d SIOCGIFMETRIC | 0x8921 SIOCGIFMTU => with!(GetInterface(0)),
    0x8927 SIOCGIFHWADDR | 0x8933 SIOCGIFINDEX | 0x8942 SIOCGIFTXQLEN => with!(GetInterface(0)),
    0x8970 SIOCGIFMAP => with!(GetInterface(0)),
    // An address among the input picks one of several.
    0x8915 SIOCGIFADDR | 0x8917 SIOCGIFDSTADDR | 0x8919 SIOCGIFBRDADDR => with!(GetInterface(8)),
    0x891b SIOCGIFNETMASK => with!(GetInterface(8)),
    0x8923 SIOCSIFNAME => with!(GetInterface(16)),
    0x400454ca TUNSETIFF => with!(GetInterface(2)),
    0x8914 SIOCSIFFLAGS => with!(SetInterface(2)),
    0x8922 SIOCSIFMTU | 0x8943 SIOCSIFTXQLEN => with!(SetInterface(4)),
    0x8924 SIOCSIFHWADDR => with!(SetInterface(16)),
    // An IPv6 socket takes a `struct in6_ifreq` for these.
    0x8916 SIOCSIFADDR | 0x8918 SIOCSIFDSTADDR | 0x8936 SIOCDIFADDR => with!(Parts(&INTERFACE_ADDRESS)),
    0x891a SIOCSIFBRDADDR | 0x891c SIOCSIFNETMASK => with!(SetInterface(8)),
    0x400454cb TUNSETPERSIST => with!(Int),
}
