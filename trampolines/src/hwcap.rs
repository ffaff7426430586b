// SPDX-License-Identifier: BSD-3-Clause
//! `AT_HWCAP`, from the processor's own account: the kernel's could pick code that it likes.

const FP: u64 = 1 << 0;
const ASIMD: u64 = 1 << 1;
const AES: u64 = 1 << 3;
const PMULL: u64 = 1 << 4;
const SHA1: u64 = 1 << 5;
const SHA2: u64 = 1 << 6;
const CRC32: u64 = 1 << 7;
/// The program may read the identification registers, which the Guardian emulates.
const CPUID: u64 = 1 << 11;

/// In `ID_AA64PFR0_EL1`, the value of a feature that is not there.
const ABSENT: u64 = 0xf;

/// The ARMv8.0 features in `ID_AA64ISAR0_EL1` and `ID_AA64PFR0_EL1`.
pub fn hwcap(isar0: u64, pfr0: u64) -> u64 {
    let field = |register: u64, shift: u32| (register >> shift) & 0xf;
    let (fp, simd) = (field(pfr0, 16), field(pfr0, 20));
    let (aes, sha1, sha2) = (field(isar0, 4), field(isar0, 8), field(isar0, 12));
    let crc32 = field(isar0, 16);
    let flag = |flag: u64, present: bool| if present { flag } else { 0 };
    CPUID
        | flag(FP, fp != ABSENT)
        | flag(ASIMD, simd != ABSENT)
        | flag(AES, aes >= 1)
        | flag(PMULL, aes >= 2)
        | flag(SHA1, sha1 >= 1)
        | flag(SHA2, sha2 >= 1)
        | flag(CRC32, crc32 >= 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cortex_a72_has_cryptography_only_if_it_says_so() {
        assert_eq!(hwcap(0x11120, 0x2222), 0x8fb);
        assert_eq!(hwcap(0x10000, 0x2222), FP | ASIMD | CRC32 | CPUID);
    }

    #[test]
    fn later_features_stay_hidden() {
        assert_eq!(hwcap(0x1021_1111_1021_2120, 0x1_0011_2222), 0x8fb);
    }
}
