// SPDX-License-Identifier: BSD-3-Clause
//! The owner's list of signers, which `signers.S` puts in BL31.

use blindfold_abi::policy::ListedSigner;

unsafe extern "C" {
    /// Where the list starts, and where it ends.
    static blindfold_signers: [*const ListedSigner; 2];
}

pub fn listed() -> &'static [ListedSigner] {
    // SAFETY: nothing writes these words, or the list. Any bytes are a `ListedSigner`.
    let [start, end] = unsafe { blindfold_signers };
    // SAFETY: as above, and the build checks that the list has whole entries.
    unsafe { core::slice::from_raw_parts(start, end.offset_from_unsigned(start)) }
}
