// SPDX-License-Identifier: BSD-3-Clause
//! Policies on system calls, learning runs, and the owner's list of signers.

mod common;

use std::collections::BTreeSet;

use blindfold_abi::policy::{ListedSigner, Policy, contains};
use blindfold_abi::syscall::Syscall;
use blindfold_adapt::Image;
use blindfold_adapt::confinement::GROUPS;
use common::Folder;
use serde_json::json;
use zerocopy::FromBytes;

#[test]
fn the_groups_hold_each_call_once() {
    let mut grouped: Vec<_> = GROUPS.iter().flat_map(|group| group.1).map(|call| call.1).collect();
    grouped.sort();
    assert_eq!(grouped, Vec::from_iter(Syscall::ALL.iter().map(|call| call.number())));
}

#[test]
fn the_unsupported_group_holds_what_the_guardians_table_refuses() {
    let table = include_str!("../../guardian/core/src/syscalls/table.rs").lines();
    let refused = table.filter_map(|line| line.trim().strip_suffix(" => Refuse(ENOSYS),"));
    let refused: BTreeSet<_> = refused.flat_map(|calls| calls.split(" | ")).collect();
    let group = GROUPS.iter().find(|group| group.0 == "unsupported").unwrap();
    assert_eq!(refused, group.1.iter().map(|call| call.0).collect());
}

#[test]
fn only_a_policy_makes_format_2() {
    let folder = Folder::new();
    let plain = folder.adapt("show").describe();
    assert_eq!((&plain["format"], &plain["policy"]["allowed_syscalls"]), (&json!(1), &json!(null)));
    for (option, flags) in
        [("--deny-syscall read", Policy::CONFINE), ("--learn-syscalls", Policy::LEARN)]
    {
        let image = folder.adapt(&format!("show {option}"));
        assert_eq!(
            (image.manifest().version.get(), image.guardian_policy().flags.get()),
            (2, flags)
        );
        let measured =
            folder.run("adapt verify out >&2; tail -c +4097 out | head -c 240 | b2sum -l 256");
        assert_eq!(image.describe()["measurement"], measured[..64]);
    }
}

#[test]
fn denials_win_and_inspect_shows_the_shorter_list() {
    let folder = Folder::new();
    let image =
        folder.adapt("show --deny-syscall execve --allow-syscall read,@exec --allow-syscall 64");
    let allowed = json!(["execveat", "exit", "exit_group", "read", "rt_sigreturn", "write"]);
    assert_eq!(image.describe()["policy"]["allowed_syscalls"], allowed);
    folder.run("adapt inspect out | grep -A1 'only these' | grep -q ' execveat exit '");

    let image = folder.adapt("show --deny-syscall @exec,socket");
    assert_eq!(
        image.describe()["policy"]["denied_syscalls"],
        json!(["execve", "execveat", "socket"])
    );
    folder.run("adapt inspect out | grep -A1 'all but these' | grep -q ' execve execveat socket$'");
}

#[test]
fn a_policy_that_allows_exec_gets_a_warning() {
    let folder = Folder::new();
    for (option, warns) in
        [("", false), ("--deny-syscall execve", true), ("--deny-syscall @exec", false)]
    {
        let output = folder.run(&format!("adapt show -o out $usual {option} --quiet 2>&1"));
        assert_eq!(output.contains("@exec"), warns, "{option}: {output}");
    }
}

#[test]
fn unknown_and_undeniable_calls_are_refused() {
    let folder = Folder::new();
    for word in ["open", "@read", "basic", "512", "read,", "''"] {
        folder
            .refuses(&format!("adapt show -o out $usual --allow-syscall {word}"), "no system call");
    }
    folder.refuses("adapt show -o out $usual --deny-syscall exit", "cannot be denied");
}

#[test]
fn inspect_tells_of_another_stub() {
    let folder = Folder::new();
    assert_eq!(folder.adapt("show").describe()["standard_stub"], true);
    let mut bytes = folder.read("out");
    bytes[300] ^= 1;
    folder.write("out", bytes);
    assert_eq!(Image::open(&folder.path("out")).unwrap().describe()["standard_stub"], false);
}

#[test]
fn a_kernels_log_gives_the_calls_by_name() {
    let folder = Folder::new();
    let line = |number| format!("[ 1.5] blindfold: a b[7] uses system call {number}\x1b[0m\r\n");
    let log = [64, 63, 64, 500, 512].map(line).concat() + "other[7] uses system call 57\n";
    folder.write("log", [b"\xff\n", log.as_bytes()].concat());
    assert_eq!(folder.run("adapt learned log; adapt learned <log"), "500,read,write\n".repeat(2));
    folder.refuses("adapt learned </dev/null", "no system call");
}

#[test]
fn a_log_that_was_copied_from_a_terminal_loses_no_call() {
    let folder = Folder::new();
    for (space, end) in [(" ", "\r"), (" ", ""), ("\u{a0}", "\n"), ("  ", "\n")] {
        let line = |number| format!("[ 1.5] blindfold: a[7] uses system call {number}{end}");
        folder.write("log", [63, 64].map(line).concat().replace(' ', space));
        assert_eq!(folder.run("adapt learned log"), "read,write\n", "{space:?} {end:?}");
    }
}

#[test]
fn a_space_may_follow_a_comma_and_a_list_may_have_any_line_end() {
    let folder = Folder::new();
    let image = folder.adapt("show --deny-syscall 'execve, execveat'");
    assert_eq!(image.describe()["policy"]["denied_syscalls"], json!(["execve", "execveat"]));
    for end in ["\n", "\r\n", "\r"] {
        folder.write("list", format!("# Ours{end}signer.pub.pem read, write{end}"));
        let shown = folder.run("adapt signers list");
        assert_eq!(&shown[64..], " exit,exit_group,read,rt_sigreturn,write\n", "{end:?}");
    }
}

#[test]
fn the_list_of_signers_compiles_to_keys_and_ceilings() {
    let folder = Folder::new();
    folder.run("mkdir keys; adapt keygen signer keys/other.pem");
    folder.write(
        "keys/list",
        "\u{feff}# Ours\n../signer.pub.pem\n\nother.pub.pem read,@exec -execve # Theirs\n",
    );
    folder.run("adapt signers keys/list -o compiled");
    let [ours, theirs] = <[ListedSigner; 2]>::read_from_bytes(&folder.read("compiled")).unwrap();
    assert_eq!((ours.key, ours.ceiling), (folder.adapt("show").manifest().signer, [u8::MAX; 64]));
    let allowed = Vec::from_iter((0..512).filter(|&number| contains(&theirs.ceiling, number)));
    assert_eq!(allowed, [63, 93, 94, 139, 281]);
    folder.run("adapt signers keys/list | grep -q ' execveat,exit,exit_group,read,rt_sigreturn$'");
    folder.write("keys/list", "other.pub.pem read\n");
    folder.refuses("adapt signers keys/list -o signer.pem", "exists");
}

#[test]
fn a_ceiling_that_allows_exec_gets_a_warning() {
    let folder = Folder::new();
    for (ceiling, warns) in [("", false), ("-@network", true), ("-@network -@exec", false)] {
        folder.write("list", format!("signer.pub.pem {ceiling}\n"));
        assert_eq!(folder.run("adapt signers list 2>&1").contains("-@exec"), warns, "{ceiling}");
    }
}

#[test]
fn a_list_that_would_admit_more_than_it_says_is_refused() {
    let folder = Folder::new();
    for (list, words) in [
        ("# Nobody\n", "lists 0 signers"),
        ("signer.pub.pem read\nsigner.pem\n", "listed twice"),
        ("# Ours\r\n\r\nsigner.pub.pem -sockets\r\n", "list, line 3: 'sockets' is no system call"),
        ("signer.pub.pem ,\n", "no system call"),
        ("absent.pem\n", "cannot read"),
    ] {
        folder.write("list", list);
        folder.refuses("adapt signers list -o compiled", words);
    }
}

#[test]
fn lists_and_logs_may_be_in_utf_16_or_have_latin_1_in_them() {
    let folder = Folder::new();
    folder.write("list", "# Ren\u{e9}'s\r\nsigner.pub.pem read # Caf\u{e9}\r\n");
    folder.write("log", "blindfold: caf\u{e9}[7] uses system call 63\r\n");
    let expected = folder.run("adapt signers list; adapt learned log");
    assert!(expected.ends_with(" exit,exit_group,read,rt_sigreturn\nread\n"), "{expected}");
    for (mark, encoding) in [("", "LATIN1"), (r"\377\376", "UTF-16LE"), (r"\376\377", "UTF-16BE")] {
        let found = folder.run(&format!(
            "save() {{ printf '{mark}'; iconv -f UTF-8 -t {encoding} $1; }}
            save list >saved; adapt signers saved; save log | adapt learned"
        ));
        assert_eq!(found, expected, "{encoding}");
    }
    folder.refuses("iconv -f UTF-8 -t UTF-16LE list >saved; adapt signers saved", "as UTF-8");
}

#[test]
fn a_keys_path_may_have_spaces() {
    let folder = Folder::new();
    folder.run("mkdir 'our keys'; tee 'our keys/key 1.pem' 'key #2' plain <signer.pub.pem");
    let shown = |line: &str| {
        folder.write("list", line);
        folder.run("adapt signers list")
    };
    for rest in ["", " read -write", "\tread # See ../notes.txt"] {
        let expected = shown(&format!("signer.pub.pem{rest}"));
        for name in ["our keys/key 1.pem", "\"our keys/key 1.pem\"", "'key #2'", "plain"] {
            assert_eq!(shown(&format!("{name}{rest}")), expected, "{name}{rest}");
        }
    }
    folder.write("list", "our keys/absent key.pem read");
    folder.refuses("adapt signers list", "cannot read our keys/absent key.pem");
}

#[test]
fn a_log_of_any_length_is_read_in_little_memory() {
    let folder = Folder::new();
    let log = "yes $(printf %0999d 0) | head -n 13000; echo 'blindfold: a[7] uses system call 63'";
    assert_eq!(folder.run(&format!("({log}) | (ulimit -d 12000; adapt learned)")), "read\n");
    folder.refuses("ulimit -d 12000; adapt learned /dev/zero", "has a line over 1 MiB");
}
