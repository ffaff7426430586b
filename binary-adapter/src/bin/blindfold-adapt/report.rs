// SPDX-License-Identifier: BSD-3-Clause
//! What `inspect` shows a person.

use std::io::{Result, Write};

use blindfold_adapt::Printable;
use serde_json::Value;

/// Writes an image's description as a table.
pub fn write(description: &Value, output: &mut dyn Write) -> Result<()> {
    let policy = &description["policy"];
    let file = |file: &Value| format!("{} ({} bytes)", text(&file["path"]), file["size"]);
    let list = |list: &Value| items(list).iter().map(text).collect::<Vec<_>>();
    let line = |list: &Value, show: fn(&Value) -> String| {
        let words: Vec<_> = items(list).iter().map(show).collect();
        if words.is_empty() { Vec::new() } else { vec![words.join(" ")] }
    };
    let number = |it: &Value| it.as_u64().filter(|&it| it != 0).map(|it| it.to_string());
    let flag = |it: &Value| Vec::from_iter((it == true).then(|| "yes".to_owned()));
    let public = [
        ("Format", vec![description["format"].to_string()], ""),
        ("Cipher", list(&description["cipher"]), ""),
        ("Standard stub", flag(&description["standard_stub"]), "no: the policy does not bind it"),
        ("Measurement", list(&description["measurement"]), ""),
        ("Signer", list(&description["signer"]), ""),
        ("Devices", list(&description["devices"]), ""),
        ("System calls", calls(policy), "any"),
        ("Learning", flag(&policy["learn"]), "no"),
        ("Image version", Vec::from_iter(number(&policy["image_version"])), "0"),
        ("Attestation", flag(&policy["attest"]), "no"),
        ("Blurred pages", Vec::from_iter(number(&policy["blur"])), "none"),
        ("Interrupt rate", Vec::from_iter(number(&policy["max_interrupt_rate"])), "any"),
    ];
    let catalogue = match description.get("files") {
        None => vec![("Catalogue", Vec::new(), "encrypted: --device PRIVATE-KEY shows it")],
        Some(files) => vec![
            ("Program", list(&description["program"]), ""),
            ("Interpreter", list(&description["interpreter"]), "none"),
            ("Arguments", line(&policy["arguments"], |it| format!("'{}'", text(it))), "any"),
            ("Fixed variables", list(&policy["fixed_variables"]), "none"),
            ("Passed variables", line(&policy["passed_variables"], text), "none"),
            ("Passed if a word", line(&policy["word_variables"], text), "none"),
            ("Dropped variables", line(&policy["dropped_variables"], text), "none"),
            ("Files", items(files).iter().map(file).collect(), ""),
        ],
    };
    for (title, lines, otherwise) in public.into_iter().chain(catalogue) {
        writeln!(output, "{title:19}{}", lines.first().map_or(otherwise, String::as_str))?;
        lines.iter().skip(1).try_for_each(|line| writeln!(output, "{:19}{line}", ""))?;
    }
    Ok(())
}

/// The allowed calls or the denied ones, whichever are fewer.
fn calls(policy: &Value) -> Vec<String> {
    const PER_LINE: usize = 6;
    let (allowed, denied) = (items(&policy["allowed_syscalls"]), items(&policy["denied_syscalls"]));
    let (title, names) = match denied.len() {
        0 => return Vec::new(),
        count if count < allowed.len() => ("all but these:", denied),
        _ => ("only these:", allowed),
    };
    let line = |names: &[Value]| names.iter().map(text).collect::<Vec<_>>().join(" ");
    std::iter::once(title.into()).chain(names.chunks(PER_LINE).map(line)).collect()
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn text(value: &Value) -> String {
    Printable(value.as_str().unwrap_or_default()).to_string()
}
