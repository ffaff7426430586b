// SPDX-License-Identifier: BSD-3-Clause
//! `blindfold-adapt`: the command line around the library.

#![forbid(unsafe_code)]

mod cli;
mod confine;
mod manual;
mod report;
mod verify_report;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use blindfold_abi::policy::Policy as GuardianPolicy;
use blindfold_adapt::keys::{self, Kind};
use blindfold_adapt::{Error, Image, Options, Plan, Policy, Printable, Progress, Result, hex};
use clap::{CommandFactory, Parser};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGXFSZ;
use zerocopy::FromZeros;

use crate::cli::{Adapt, Cli, Command, PolicyArgs};

/// The size from which work takes long enough to show a progress bar.
const LARGE: u64 = 16 << 20;

fn main() -> ExitCode {
    // A write past the limit on file size must fail, so that it is reported, and not kill us.
    signal_hook::flag::register(SIGXFSZ, Default::default()).expect("this signal can be caught");
    let result = match Cli::parse() {
        Cli { command: Some(command), .. } => run(command),
        Cli { adapt: Some(arguments), policy, .. } => adapt(arguments, &policy),
        _ => Err(Error::new("there is nothing to do", "see --help")),
    };
    result.map_or_else(
        |error| {
            eprintln!("blindfold-adapt: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Keygen { kind, file, public } => keygen(kind, &file, public),
        Command::Inspect { file, device, json } => inspect(&file, device.as_deref(), json),
        Command::Verify { file, signer } => verify(&file, signer.as_deref()),
        Command::Syscalls => confine::list_groups(),
        Command::Learned { log } => confine::print_learned(log.as_deref()),
        Command::Signers { list, output } => confine::compile_signers(&list, output.as_deref()),
        Command::ReportKey { device, output } => {
            let key = hex(&keys::write_report_key(&device, &output)?);
            print(|out| writeln!(out, "Report key: {} ({key})", output.display()))
        }
        Command::VerifyReport(options) => verify_report::run(options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "blindfold-adapt", &mut script);
            print(|output| output.write_all(&script))
        }
        Command::Manual => print(|output| manual::write(Cli::command(), output)),
    }
}

/// What the options ask of the Guardian.
fn guardian_policy(options: &PolicyArgs) -> Result<GuardianPolicy> {
    let mut policy = GuardianPolicy::new_zeroed();
    confine::apply(options, &mut policy)?;
    policy.image_version.set(options.image_version.unwrap_or(0));
    if options.attest {
        policy.flags |= GuardianPolicy::ATTEST;
    }
    policy.blur.set(options.blur.unwrap_or(0));
    policy.max_interrupt_rate.set(options.max_interrupt_rate.unwrap_or(0));
    Ok(policy)
}

fn adapt(arguments: Adapt, options: &PolicyArgs) -> Result<()> {
    let guardian_policy = guardian_policy(options)?;
    let Adapt { program, output, key, device, sysroot, library, cipher, .. } = arguments;
    let policy = Policy {
        arguments: (arguments.no_args || !arguments.arg.is_empty()).then_some(arguments.arg),
        fixed: arguments.env,
        passed: arguments.pass_env,
        clear: arguments.clear_env,
    };
    let signer = keys::read_signer(&key)?;
    let devices = device.iter().map(|path| keys::read_public(path, Kind::Device));
    let devices = devices.collect::<Result<Vec<_>>>()?.concat();
    let plan = Plan::new(Options { program, sysroot, libraries: library, policy })?;
    let plan = plan.with_cipher(cipher).with_guardian_policy(guardian_policy);
    with_progress(|progress| plan.write(&output, &signer, &devices, progress))?;
    plan.warnings().iter().chain(&confine::warning(&guardian_policy)).for_each(warn);
    let files = if arguments.list { plan.files() } else { Vec::new() };
    print(|output| {
        files.iter().try_for_each(|(path, length)| {
            writeln!(output, "{} ({length} bytes)", Printable(&path.to_string_lossy()))
        })
    })
}

fn warn(warning: &Error) {
    eprintln!("blindfold-adapt: warning: {warning}");
}

fn keygen(kind: Kind, private: &Path, public: Option<PathBuf>) -> Result<()> {
    let public = public.unwrap_or_else(|| public_name(private));
    let key = hex(&keys::generate(kind, private, &public)?);
    let (private, public) = (private.display(), public.display());
    print(|output| writeln!(output, "Private key: {private}\nPublic key:  {public} ({key})"))
}

/// Where a key's public half goes, unless the user says.
fn public_name(private: &Path) -> PathBuf {
    let name = private.file_name().and_then(|name| name.to_str()?.strip_suffix("-private.pem"));
    match (name, private.extension()) {
        (Some(name), _) => private.with_file_name(format!("{name}.pem")),
        (_, Some(extension)) if extension == "pem" => private.with_extension("pub.pem"),
        _ => private.with_added_extension("pub.pem"),
    }
}

fn inspect(path: &Path, device: Option<&Path>, json: bool) -> Result<()> {
    let mut image = Image::open(path)?;
    if let Some(device) = device {
        image = image.decrypt(&keys::read_device(device)?)?;
    }
    let description = image.describe();
    print(|output| match json {
        true => writeln!(output, "{description:#}"),
        false => report::write(&description, output),
    })
}

fn verify(path: &Path, pinned: Option<&Path>) -> Result<()> {
    let image = Image::open(path)?;
    let signer = image.manifest().signer;
    if let Some(pinned) = pinned
        && !keys::read_public(pinned, Kind::Signer)?.contains(&signer)
    {
        let fault = format_args!("is signed by {}, not by {}", hex(&signer), pinned.display());
        return Err(Error::file(path, fault, "do not run it unless you trust that signer"));
    }
    with_progress(|progress| image.verify(progress))?;
    if !image.has_standard_stub() {
        let fault = "starts with a stub that is not this adapter's, and that no policy binds";
        warn(&Error::file(path, fault, "do not run it unless you trust its signer"));
    }
    let caution = if pinned.is_some() { "" } else { " (anyone can sign: pin a key with --signer)" };
    print(|output| {
        writeln!(output, "{}: intact, signed by {}{caution}", path.display(), hex(&signer))
    })
}

/// Runs `work`, with a progress bar if it is large and standard error is a terminal.
fn with_progress(work: impl FnOnce(Progress) -> Result<()>) -> Result<()> {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is well formed"));
    let result = work(&mut |done, total| {
        if total >= LARGE {
            bar.set_length(total);
            bar.set_position(done);
        }
    });
    bar.finish_and_clear();
    result
}

/// Writes to standard output. A reader that has seen enough and gone is no error.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut output = io::stdout().lock();
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.map_err(Error::writing(Path::new("standard output"))),
    }
}
