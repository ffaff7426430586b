// SPDX-License-Identifier: BSD-3-Clause
//! `blindfold.toml`.

mod common;

use common::Folder;
use serde_json::{Value, json};

const KEYS: &str = "key = 'signer.pem'\ndevice = 'device.pem'\noutput = 'out'\n";

fn plan(folder: &Folder, command: &str) -> Value {
    folder.run(&format!("{command} --dry-run")).parse().unwrap()
}

#[test]
fn the_file_means_what_the_command_line_does() {
    let folder = Folder::new();
    folder.run("cp show root");
    let options = r#"
        program = "root/show"
        root = "root"
        scratch = ["/a", "/b"]
        public = "/log"
        user = 7
        workdir = "/etc"
        arg = ["-v", "two words", 0x10, ""]
        pass-args = true
        clear-env = false
        cipher = "aes"
        blur = 4
        deny-syscall = ["@network", "unlinkat,mkdirat"]
        [env]
        TZ = "a=b"
    "#;
    folder.write("blindfold.toml", format!("{KEYS}{options}"));
    let typed = "adapt ./root/show --root ./root -o out --key signer.pem --device device.pem \
        --scratch /a --scratch /b --public /log --user 7 --workdir /etc --arg -v --arg 'two words' \
        --arg 16 --arg '' --pass-args --cipher aes --blur 4 --env TZ=a=b \
        --deny-syscall @network,unlinkat,mkdirat";
    assert_eq!(plan(&folder, "adapt"), plan(&folder, typed));
    folder.run("adapt; adapt verify out");

    let changed = plan(&folder, "adapt --cipher chacha20 --arg last --pass-args");
    assert_eq!(changed["cipher"], "chacha20");
    assert_eq!(
        changed["policy"]["arguments"],
        json!(["/show", "-v", "two words", "16", "", "last"])
    );
    // A program on the command line leaves the file alone, unless that is named too.
    assert_eq!(plan(&folder, "adapt show -o out $usual")["kind"], "program");
    folder.run("cp show root/other");
    assert_eq!(plan(&folder, "adapt /other --config blindfold.toml")["program"], "/other");
}

#[test]
fn relative_paths_start_at_the_file() {
    let folder = Folder::new();
    let options = "program = 'show'\nsysroot = 'root'\nlibrary = ['plugin.so', 'libresolv.so.2']";
    folder.write("other.toml", format!("\u{feff}{KEYS}{options}").replace('\n', "\r\n"));
    let files =
        folder.run("library plugin.so; mkdir far; cd far; adapt --config ../other.toml --list");
    assert!(files.contains("/plugin.so (") && files.contains("/libresolv.so.2 ("), "{files}");
    assert!(folder.path("out").exists() && !folder.path("far/out").exists());
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let folder = Folder::new();
    for (line, words) in [
        ("pass_env = 'A'", "there is no option 'pass_env'; perhaps you mean 'pass-env'"),
        ("[zzz]", "there is no option 'zzz'; the keys are"),
        ("config = 'other.toml'", "there is no option 'config'"),
        ("key = 'again.pem'", "duplicate key"),
        ("arg = 'open", ""),
        ("attest = 'yes'", "'attest' cannot take this string; give it true or false"),
        ("root = ['a', 'b']", "'root' cannot take this array"),
        ("arg = [1.5]", "'arg' cannot take this float"),
        ("blur = 1000", "'blur' cannot be '1000'"),
        ("cipher = 'des'", "'cipher' cannot be 'des'"),
        ("program = ''", "'program' cannot be ''"),
    ] {
        folder.write("blindfold.toml", format!("{KEYS}\n# Comment\n{line}\n"));
        folder.refuses("adapt", &format!("blindfold.toml, line 6: {words}"));
    }
    folder.refuses(r"printf 'arg = \x27\xff\x27' >blindfold.toml; adapt", "is not text");
    folder.refuses("truncate -s 2M blindfold.toml; adapt", "over 1 MiB");
    folder.refuses("adapt --config absent.toml", "cannot read absent.toml");
    // What neither the file nor the command line gives is a wrong command line.
    assert_eq!(
        folder.shell("echo 'program = \"show\"' >blindfold.toml; adapt").status.code(),
        Some(2)
    );
    assert_eq!(folder.shell("rm blindfold.toml; adapt").status.code(), Some(2));
}
