// SPDX-License-Identifier: BSD-3-Clause
//! Which libraries go into an image, and how the trampolines find them there.

mod common;

use blindfold_adapt::Image;
use blindfold_trampolines::catalogue::Header;
use blindfold_trampolines::paths::Found;
use common::{Folder, files};

fn has(image: &Image, path: &str) -> bool {
    files(image).iter().any(|file| file == path)
}

/// The path of the file that the interpreter gets by opening `path`.
fn opened(image: &Image, path: &str) -> Option<String> {
    image
        .catalogue()
        .unwrap()
        .open(path.as_bytes())
        .map(|index| files(image).remove(index as usize))
}

#[test]
fn a_static_program_is_alone_in_its_image() {
    let folder = Folder::new();
    folder.run("compile show root/show -static");
    assert_eq!(files(&folder.adapt("root/show")), ["/show"]);
}

#[test]
fn glibcs_late_loads_are_added_unasked() {
    let folder = Folder::new();
    let system = |name| format!("/usr/lib/aarch64-linux-gnu/{name}");
    let image = folder.adapt("show");
    assert!(has(&image, &system("libgcc_s.so.1")) && has(&image, &system("libnss_files.so.2")));
    assert!(!has(&image, &system("libnss_hesiod.so.2")));
    folder.write("root/etc/nsswitch.conf", "passwd: files [NOTFOUND=return] hesiod # absent\n");
    let image = folder.adapt("show");
    assert!(has(&image, &system("libnss_hesiod.so.2")) && has(&image, &system("libresolv.so.2")));
}

#[test]
fn folders_are_searched_in_the_interpreters_order() {
    let folder = Folder::new();
    folder.run(
        "library libx.so; mkdir root/{rpath,variable,runpath,configured,etc/conf.d}
        for at in rpath variable runpath configured usr/lib; do cp libx.so root/$at; done
        echo 'include conf.d/*.conf' >root/etc/ld.so.conf
        printf '/configured/ # Ours\r\ninclude /etc/ld.so.conf\n' >root/etc/conf.d/a.conf
        compile linked old -L. -lx -Wl,--disable-new-dtags,-rpath,/absent:/rpath
        compile linked new -L. -lx -Wl,--enable-new-dtags,-rpath,/runpath",
    );
    assert!(has(&folder.adapt("old --env LD_LIBRARY_PATH=/variable"), "/rpath/libx.so"));
    assert!(has(&folder.adapt("new --env LD_LIBRARY_PATH=/variable"), "/variable/libx.so"));
    assert!(has(&folder.adapt("new"), "/runpath/libx.so"));
    folder.write("root/runpath/libx.so", "not for arm64");
    assert!(has(&folder.adapt("new"), "/configured/libx.so"));
    folder.run("rm root/etc/ld.so.conf");
    assert!(has(&folder.adapt("new"), "/usr/lib/libx.so"));
}

#[test]
fn an_rpath_is_inherited_and_a_runpath_is_not() {
    let folder = Folder::new();
    folder.run(
        "library root/own/libb.so; library root/own/liba.so -Lroot/own -lb
        link='-Lroot/own -la -Wl,-rpath-link,root/own,-rpath,$ORIGIN/own'
        compile linked root/old $link,--disable-new-dtags
        compile linked root/new $link,--enable-new-dtags",
    );
    assert!(has(&folder.adapt("root/old"), "/own/libb.so"));
    folder.refuses("adapt root/new -o out $usual", "liba.so needs libb.so");
    assert!(has(&folder.adapt("root/new --library /own/libb.so"), "/own/libb.so"));
}

#[test]
fn links_do_not_lead_out_of_the_sysroot() {
    let folder = Folder::new();
    folder.run("library libx.so; compile linked in -L. -lx");
    for target in ["$PWD/libx.so", "../../../libx.so"] {
        let script = format!("ln -sf {target} root/usr/lib; adapt in -o out $usual");
        folder.refuses(&script, "needs libx.so");
    }
}

#[test]
fn a_program_outside_the_sysroot_finds_libraries_beside_it() {
    let folder = Folder::new();
    folder.run(
        "library app/lib/libx.so; compile linked app/in -Lapp/lib -lx -Wl,-rpath,'$ORIGIN/lib'",
    );
    let image = folder.adapt("root/../app/in");
    let origin = String::from_utf8_lossy(image.catalogue().unwrap().working_folder());
    let library = format!("{origin}/lib/libx.so");
    assert_eq!(opened(&image, &library), Some(library));
    // A search must go on to the library's true folder, which is its own $ORIGIN.
    assert_eq!(opened(&image, &format!("{origin}/lib/tls/aarch64/libx.so")), None);
}

#[test]
fn a_folder_gives_its_libraries_and_warns_of_those_that_cannot_load() {
    let folder = Folder::new();
    folder.run(
        "library libgone.so; library root/mods/deep/a.so; library root/mods/b.so -L. -lgone
        cp show signer.pub.pem root/mods; ln -s . root/mods/loop; ln -s absent root/mods/broken",
    );
    let warnings = folder.run("adapt show -o out $usual --library root/mods --quiet 2>&1");
    assert!(warnings.lines().count() == 1 && warnings.contains("b.so needs libgone.so"));
    let mut found = files(&folder.adapt("show --library /mods"));
    found.retain(|path| path.starts_with("/mods"));
    assert_eq!(found, ["/mods/b.so", "/mods/deep/a.so"]);
}

#[test]
fn paths_in_the_image_resolve_as_on_linux() {
    let folder = Folder::new();
    let image = folder.adapt("show");
    let (catalogue, libc) = (image.catalogue().unwrap(), "/usr/lib/aarch64-linux-gnu/libc.so.6");
    for path in [libc, "/../lib//./aarch64-linux-gnu/libc.so.6", &format!("/lib/../..{libc}")] {
        assert_eq!(opened(&image, path).as_deref(), Some(libc), "{path}");
    }
    assert_eq!(catalogue.resolve(b"/lib/"), Some(Found::Folder));
    for path in ["", "/etc/ld.so.preload", "/lib/libc.so.6", &format!("{libc}/"), "/no/../etc"] {
        assert_eq!(catalogue.resolve(path.as_bytes()), None, "{path}");
    }
    assert_eq!(opened(&image, "/tmp/libc.so.6"), None);
}

#[test]
fn a_name_that_two_libraries_share_reaches_neither() {
    let folder = Folder::new();
    folder.run("library a/mod.so; library b/mod.so");
    assert!(opened(&folder.adapt("show --library a"), "/any/mod.so").is_some());
    assert_eq!(opened(&folder.adapt("show --library a --library b"), "/any/mod.so"), None);
}

#[test]
fn only_a_library_that_is_really_missing_is_reported() {
    let folder = Folder::new();
    folder.run("compile show show -Wl,-rpath,/own");
    let image = folder.adapt("show");
    for (path, reported) in [
        ("/own/tls/libc.so.6", None),
        ("/usr/lib/libnss_systemd.so.2", None),
        ("/usr/lib/aarch64-linux-gnu/gconv/EUC-JP.so", None),
        ("/own/tls/aarch64/libx.so", Some("libx.so")),
        ("/usr/lib/libx.so", Some("libx.so")),
        ("/tmp/libc.so.6", Some("/tmp/libc.so.6")),
    ] {
        assert_eq!(
            image.catalogue().unwrap().missing(path.as_bytes()),
            reported.map(str::as_bytes),
            "{path}"
        );
    }
}

#[test]
fn libraries_keep_their_places_around_a_program_that_is_installed_elsewhere() {
    let folder = Folder::new();
    folder.run(
        "library root/app/bin/mod.so; library root/app/bin/b/mod.so; library root/app/lib/mod.so
        compile show root/app/bin/show -Wl,-rpath,/own",
    );
    let image = folder.adapt("root/app/bin/show --library /app");
    let catalogue = image.catalogue().unwrap();
    for (installed, path, expected) in [
        ("/x/b/it", "/x/b/mod.so", Some("/app/bin/mod.so")),
        ("/x/b/it", "/x//b/./b/mod.so", Some("/app/bin/b/mod.so")),
        ("/x/b/it", "/x/b/../lib/mod.so", Some("/app/lib/mod.so")),
        ("/x/b/it", "/x/lib/mod.so", Some("/app/lib/mod.so")),
        ("/it", "/mod.so", Some("/app/bin/mod.so")),
        ("../b/it", "../b/mod.so", Some("/app/bin/mod.so")),
        ("/x/b/it", "/x/mod.so", None),
        ("/x/b/it", "/x/b/c/mod.so", None),
        ("/x/b/it", "x/b/mod.so", None),
        ("/x/../it", "/x/lib/mod.so", None),
        ("/x/y/z/it", "/app/lib/mod.so", None),
    ] {
        let found = catalogue.open_installed(path.as_bytes(), installed.as_bytes());
        let found = found.map(|index| files(&image).remove(index as usize));
        assert_eq!(found.as_deref(), expected, "{path} from {installed}");
    }
    assert!(catalogue.may_be_installed(b"/x/mod.so"));
    assert!(!catalogue.may_be_installed(b"/own/tls/mod.so"));
}

#[test]
fn secure_mode_is_refused_only_where_it_would_change_what_is_loaded() {
    let folder = Folder::new();
    folder.run(
        "library root/own/libx.so; library root/usr/lib/libx.so
        compile linked root/relative -Lroot/own -lx -Wl,-rpath,'$ORIGIN/own'
        compile linked root/absolute -Lroot/own -lx -Wl,-rpath,/own",
    );
    for (arguments, is_refused) in [
        ("show --env TZ=UTC --env OLD_LD_X=1", false),
        ("show --env LD_PRELOAD=/own/libx.so", true),
        ("show --env GLIBC_TUNABLES=glibc.malloc.perturb=1", true),
        ("root/relative", false),
        ("root/relative --library /usr/lib/libx.so", true),
        ("root/absolute --library /usr/lib/libx.so", false),
    ] {
        let image = folder.adapt(arguments);
        let header = image.catalogue().unwrap().header;
        assert_eq!(header.has(Header::NO_SECURE_MODE), is_refused, "{arguments}");
    }
}
