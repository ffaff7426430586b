// SPDX-License-Identifier: BSD-3-Clause
//! The options that hide page accesses.

mod common;

use common::Folder;

#[test]
fn each_option_reaches_the_signed_policy() {
    let folder = Folder::new();
    for (options, blur, rate) in [("--blur 256", 256, 0), ("--max-interrupt-rate 900", 0, 900)] {
        let policy = &folder.adapt(&format!("show {options}")).describe()["policy"];
        assert_eq!(policy["blur"], blur);
        assert_eq!(policy["max_interrupt_rate"], rate);
    }
}

#[test]
fn a_value_out_of_range_is_a_wrong_command_line() {
    let folder = Folder::new();
    for options in ["--blur 0", "--blur 257", "--max-interrupt-rate 0"] {
        let output = folder.shell(&format!("adapt show {options} -o out $usual"));
        assert_eq!(output.status.code(), Some(2), "{options}");
        assert!(!folder.path("out").exists());
    }
}
