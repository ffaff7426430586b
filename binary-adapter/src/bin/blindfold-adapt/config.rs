// SPDX-License-Identifier: BSD-3-Clause
//! `blindfold.toml`. Each key becomes the option of its name, so the file can say all that the
//! command line can, and means the same.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use blindfold_adapt::{Error, Result, text};
use clap::ValueHint::{AnyPath, DirPath, FilePath};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, Parser};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::cli::Cli;

const DEFAULT: &str = "./blindfold.toml";

/// Reads the command line, and the file that it names or implies.
pub fn parse() -> Result<Cli> {
    let lenient = Cli::command().arg_required_else_help(false).ignore_errors(true);
    let given = lenient.try_get_matches().ok().filter(|given| given.subcommand().is_none());
    let Some((path, given)) = given.and_then(|given| Some((file_for(&given)?, given))) else {
        return Ok(Cli::parse());
    };
    let mut words = Vec::from_iter(env::args_os());
    words.splice(1..1, File::read(path)?.words(&given)?);
    Ok(Cli::parse_from(words))
}

fn file_for(given: &ArgMatches) -> Option<PathBuf> {
    let is_implied = !given.contains_id("program") && Path::new(DEFAULT).symlink_metadata().is_ok();
    given.get_one("config").cloned().or_else(|| is_implied.then(|| DEFAULT.into()))
}

struct File {
    path: PathBuf,
    text: String,
}

impl File {
    fn read(path: PathBuf) -> Result<Self> {
        let bytes = text::read_start(&path)?;
        if bytes.len() > text::MAX_SIZE {
            return Err(Error::file(&path, "is over 1 MiB", "name the file of options"));
        }
        let text = text::decode_exactly(&bytes);
        let text = text.ok_or_else(|| Error::file(&path, "is not text", "save it as UTF-8"))?;
        Ok(Self { path, text })
    }

    /// The same error, as the fault of the line that has this byte.
    fn blame(&self, offset: usize, error: Error) -> Error {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        error.in_line(&self.path, line)
    }

    /// The file as a command line, less what the `given` one replaces.
    fn words(&self, given: &ArgMatches) -> Result<Vec<OsString>> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            self.blame(offset, Error::new(error.message(), "write it as TOML"))
        })?;
        let (command, mut words) = (Cli::command(), Vec::new());
        for (key, value) in table.get_ref() {
            let option = find(&command, key.get_ref());
            let option = option.map_err(|error| self.blame(key.span().start, error))?;
            let new = self.words_for(option, value)?;
            let source = given.value_source(option.get_id().as_str());
            if repeats(option) || source != Some(ValueSource::CommandLine) {
                words.extend(new);
            }
        }
        Ok(words)
    }

    fn words_for(&self, option: &Arg, value: &Spanned<DeValue>) -> Result<Vec<OsString>> {
        let name = name_of(option);
        let wrong = |value: &Spanned<DeValue>, wanted: &str| {
            let cause = format_args!("'{name}' cannot take this {}", value.get_ref().type_str());
            self.blame(value.span().start, Error::new(cause, format_args!("give it {wanted}")))
        };
        let word = |value: &Spanned<DeValue>, prefix: &str| {
            let text = scalar(value.get_ref())
                .ok_or_else(|| wrong(value, "a string or a whole number"))?;
            let word = self.word(option, &format!("{prefix}{text}"));
            word.map_err(|error| self.blame(value.span().start, error))
        };
        let is_switch = !option.get_action().takes_values();
        match value.get_ref() {
            DeValue::Boolean(true) if is_switch => Ok(vec![format!("--{name}").into()]),
            DeValue::Boolean(false) if is_switch => Ok(Vec::new()),
            _ if is_switch => Err(wrong(value, "true or false")),
            DeValue::Array(items) if repeats(option) => {
                items.iter().map(|it| word(it, "")).collect()
            }
            DeValue::Table(variables) if name == "env" => variables
                .iter()
                .map(|(name, it)| word(it, &format!("{}=", name.get_ref())))
                .collect(),
            _ => Ok(vec![word(value, "")?]),
        }
    }

    /// The word that gives an option this value.
    fn word(&self, option: &Arg, value: &str) -> Result<OsString> {
        check(option, value)?;
        let beside = Path::new(".").join(&self.path).with_file_name(value);
        let is_path = match option.get_value_hint() {
            FilePath | DirPath => true,
            // It may be a library's name.
            AnyPath => value.contains('/') || beside.exists(),
            _ => false,
        };
        let mut word =
            OsString::from(option.get_long().map(|it| format!("--{it}=")).unwrap_or_default());
        word.push(if is_path { beside.as_os_str() } else { value.as_ref() });
        Ok(word)
    }
}

fn name_of(option: &Arg) -> &str {
    option.get_long().unwrap_or(option.get_id().as_str())
}

fn repeats(option: &Arg) -> bool {
    matches!(option.get_action(), ArgAction::Append)
}

fn find<'a>(command: &'a Command, key: &str) -> Result<&'a Arg> {
    let options = || command.get_arguments().filter(|it| name_of(it) != "config");
    options().find(|option| name_of(option) == key).ok_or_else(|| {
        let likeness = |option| strsim::jaro(name_of(option), key);
        let nearest = options().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let remedy = match nearest.filter(|it| likeness(it) > 0.8) {
            Some(option) => format!("perhaps you mean '{}'", name_of(option)),
            None => "the keys are 'program' and the long options of --help".into(),
        };
        Error::new(format_args!("there is no option '{key}'"), remedy)
    })
}

fn scalar(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(it) => {
            Some(i128::from_str_radix(it.as_str(), it.radix()).ok()?.to_string())
        }
        _ => None,
    }
}

/// Tries a value by itself, so that a wrong one can be told by its line.
fn check(option: &Arg, value: &str) -> Result<()> {
    let alone = Arg::new("value").value_parser(option.get_value_parser().clone());
    let parsed = Command::new("").arg(alone).try_get_matches_from(["", "--", value]);
    parsed.map(drop).map_err(|_| {
        let name = name_of(option);
        Error::new(format_args!("'{name}' cannot be '{value}'"), "--help says what it can be")
    })
}
