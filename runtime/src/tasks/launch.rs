// SPDX-License-Identifier: BSD-3-Clause
//! What an exec will run, worked out while it can still fail. Only the image's files run.

use alloc::rc::Rc;
use alloc::vec::Vec;

use zerocopy::IntoBytes;

use super::strings::MAX_TOTAL;
use super::{Elf, Strings, Task};
use crate::files::{Last, Node, Place, Signed, walk};
use crate::linux::{Access, E2BIG, EACCES, ELIBBAD, ELOOP, ENOEXEC, Result, S_IFREG, require};

/// How many scripts may name each other, and how much of a script's first line counts.
const MAX_SCRIPTS: usize = 5;
const MAX_LINE: usize = 255;

/// What a process runs, as `/proc` tells.
pub struct Program {
    pub place: Place,
    pub arguments: Strings,
    pub environment: Strings,
}

pub struct Launch {
    pub program: Rc<Program>,
    pub elf: Elf,
    pub interpreter: Option<Elf>,
    /// The path that the exec was given.
    name: Vec<u8>,
}

impl Launch {
    /// Follows scripts to the ELF file that runs them.
    pub fn new(task: &Task, name: Vec<u8>, mut program: Program) -> Result<Self> {
        let find = |path: &[u8]| {
            walk(task, &task.credentials(), task.surroundings().folder(), path, Last::Follow)?
                .place()
        };
        let (mut script, room) = (name.clone(), room_for_strings());
        for _ in 0..=MAX_SCRIPTS {
            require(program.arguments.size() + program.environment.size() <= room, E2BIG)?;
            let file = runnable(task, &program.place)?;
            let Some(line) = file.bytes().strip_prefix(b"#!") else {
                let elf = Elf::read(file)?;
                let load = |path| Elf::read(runnable(task, &find(path)?)?).map_err(|_| ELIBBAD);
                let interpreter = elf.interpreter.as_deref().map(load).transpose()?;
                return Ok(Self { program: Rc::new(program), elf, interpreter, name });
            };
            let (interpreter, option) = command(line)?;
            let first = [interpreter].into_iter().chain(option).chain([&script[..]]);
            program.arguments = first.chain(program.arguments.iter().skip(1)).collect();
            program.place = find(interpreter)?;
            script = interpreter.to_vec();
        }
        Err(ELOOP)
    }

    /// The program's first stack, for it to end at an address. `auxiliary` gets the entries that
    /// point into it.
    pub fn stack(&self, end: u64, auxiliary: &[[u64; 2]], random: [u8; 16]) -> Vec<u8> {
        use blindfold_trampolines::stack::at;
        const PLATFORM: &[u8] = b"aarch64\0";
        let Program { arguments, environment, .. } = &*self.program;
        let texts =
            [&random, PLATFORM, arguments.bytes(), environment.bytes(), &self.name, &[0; 9]]
                .concat();
        let start = end - texts.len() as u64;

        let mut next = start + (random.len() + PLATFORM.len()) as u64;
        let mut words = alloc::vec![arguments.count() as u64];
        for strings in [arguments, environment] {
            for string in strings.iter() {
                words.push(next);
                next += string.len() as u64 + 1;
            }
            words.push(0);
        }
        words.extend(auxiliary.as_flattened());
        let platform = start + random.len() as u64;
        words.extend([at::RANDOM, start, at::PLATFORM, platform, at::EXECFN, next, at::NULL, 0]);

        let unpadded = words.as_bytes().len() + texts.len();
        [words.as_bytes(), &[0; 16][..unpadded.next_multiple_of(16) - unpadded], &texts].concat()
    }
}

/// As on Linux, that is a quarter of the stack.
fn room_for_strings() -> usize {
    const RLIMIT_STACK: u32 = 3;
    const LEAST: usize = 128 << 10;
    let mut limits = [0usize; 2];
    _ = call!(prlimit64, 0, RLIMIT_STACK, 0, &mut limits);
    (limits[0] / 4).clamp(LEAST, MAX_TOTAL)
}

fn runnable(task: &Task, place: &Place) -> Result<Signed> {
    place.node.permit(&task.credentials(), Access::EXECUTE)?;
    match place.node {
        Node::Signed(file) if file.kind() == S_IFREG => Ok(file),
        _ => Err(EACCES),
    }
}

/// The interpreter that follows a `#!`, and the one argument that it may be given.
fn command(text: &[u8]) -> Result<(&[u8], Option<&[u8]>)> {
    let is_blank = |byte: &u8| b" \t".contains(byte);
    let trim = |text| {
        let text: &[u8] = text;
        let start = text.iter().position(|byte| !is_blank(byte))?;
        Some(&text[start..=text.iter().rposition(|byte| !is_blank(byte))?])
    };
    let mut lines = text[..text.len().min(MAX_LINE - 2)].split(|byte| b"\n\0".contains(byte));
    let mut words = lines.next().and_then(trim).ok_or(ENOEXEC)?.splitn(2, is_blank);
    Ok((words.next().ok_or(ENOEXEC)?, words.next().and_then(trim)))
}
