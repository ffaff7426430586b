// SPDX-License-Identifier: BSD-3-Clause
//! Builds the program's private initial stack from the kernel's public one, by the signed rules.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use crate::catalogue::Catalogue;

/// The keys of the auxiliary vector.
#[allow(missing_docs, reason = "they are those of getauxval(3)")]
pub mod at {
    pub const NULL: u64 = 0;
    pub const PHDR: u64 = 3;
    pub const PHENT: u64 = 4;
    pub const PHNUM: u64 = 5;
    pub const PAGESZ: u64 = 6;
    pub const BASE: u64 = 7;
    pub const FLAGS: u64 = 8;
    pub const ENTRY: u64 = 9;
    pub const UID: u64 = 11;
    pub const EUID: u64 = 12;
    pub const GID: u64 = 13;
    pub const EGID: u64 = 14;
    pub const PLATFORM: u64 = 15;
    pub const HWCAP: u64 = 16;
    pub const CLKTCK: u64 = 17;
    pub const SECURE: u64 = 23;
    pub const RANDOM: u64 = 25;
    pub const HWCAP2: u64 = 26;
    pub const EXECFN: u64 = 31;
    pub const SYSINFO_EHDR: u64 = 33;
    pub const MINSIGSTKSZ: u64 = 51;
}

const WORD: usize = size_of::<u64>();

/// What the stack pointer is a multiple of.
const ALIGNMENT: usize = 16;

/// The largest public stack. Linux allows 6 MiB of arguments and environment.
const MAX_PUBLIC: usize = 8 << 20;

/// Room for the auxiliary vector and what it points to.
const AUXILIARY_ROOM: usize = 1024;

/// The stack that `execve` left. The kernel can change it at any time, so no byte is read twice.
pub struct PublicStack<'a> {
    /// Its address.
    pub address: u64,
    /// Its contents, starting with the count of arguments.
    pub bytes: &'a [AtomicU8],
}

impl PublicStack<'_> {
    fn words(&self) -> impl Iterator<Item = u64> {
        let (words, _) = self.bytes.as_chunks::<WORD>();
        let append = |word, byte: &AtomicU8| word << 8 | u64::from(byte.load(Relaxed));
        words.iter().map(move |word| word.iter().rfold(0, append))
    }

    fn bytes_from(&self, address: u64) -> Option<impl Iterator<Item = u8>> {
        let bytes = self.bytes.get(address.checked_sub(self.address)? as usize..)?;
        Some(bytes.iter().map(|byte| byte.load(Relaxed)))
    }
}

/// Fills a buffer from its start.
struct Writer<'a> {
    buffer: &'a mut [u8],
    length: usize,
}

impl Writer<'_> {
    fn bytes(&mut self, bytes: &[u8]) -> Option<()> {
        self.buffer.get_mut(self.length..self.length + bytes.len())?.copy_from_slice(bytes);
        self.length += bytes.len();
        Some(())
    }

    fn word(&mut self, word: u64) -> Option<()> {
        self.bytes(&word.to_le_bytes())
    }

    /// Adds `bytes` up to and with the first NUL, which must be there.
    fn string(&mut self, bytes: impl Iterator<Item = u8>) -> Option<()> {
        for byte in bytes {
            *self.buffer.get_mut(self.length)? = byte;
            self.length += 1;
            if byte == 0 {
                return Some(());
            }
        }
        None
    }

    fn text(&mut self, text: &[u8]) -> Option<()> {
        self.string(text.iter().copied().chain([0]))
    }
}

/// What was taken from the public stack, besides the strings.
#[derive(Default)]
struct Taken {
    arguments: usize,
    variables: usize,
    /// The values of `AT_UID` to `AT_EGID`.
    ids: [u32; 4],
}

/// How large a buffer [`build`] needs for a public stack of this length, if Linux could make one.
pub fn size(catalogue: Catalogue, public_length: usize) -> Option<usize> {
    let header = catalogue.header;
    let fixed = catalogue.texts(header.arguments).chain(catalogue.texts(header.fixed_variables));
    let fixed: usize = fixed.map(|text| text.len() + 1 + WORD).sum();
    let name = catalogue.texts(header.arguments).next()?.len();
    (public_length <= MAX_PUBLIC)
        .then(|| (public_length + fixed + name + AUXILIARY_ROOM).next_multiple_of(ALIGNMENT))
}

/// Writes an initial stack at the end of `buffer`, which is aligned as a stack is, and returns its
/// stack pointer. Fails if the public stack is malformed.
///
/// The auxiliary vector is `auxiliary`, the user and group ids, and the entries that point into
/// the stack. The strings lie end to end as Linux lays them, for programs that set their title.
pub fn build(
    catalogue: Catalogue,
    public: &PublicStack,
    auxiliary: &[[u64; 2]],
    random: &[u8; 16],
    buffer: &mut [u8],
) -> Option<u64> {
    let mut strings = Writer { buffer, length: 0 };
    strings.bytes(random)?;
    strings.text(b"aarch64")?;
    let taken = take(catalogue, public, &mut strings)?;
    strings.word(0)?;

    let Writer { buffer, length } = strings;
    let start = buffer.len() - length;
    buffer.copy_within(..length, start);
    let (vectors, strings) = buffer.split_at_mut(start);
    let mut addresses =
        strings[random.len()..].split(|&byte| byte == 0).map(|string| string.as_ptr() as u64);

    let platform = addresses.next()?;
    let [uid, euid, gid, egid] = taken.ids.map(u64::from);
    let last = |name| {
        [
            [at::UID, uid],
            [at::EUID, euid],
            [at::GID, gid],
            [at::EGID, egid],
            [at::RANDOM, strings.as_ptr() as u64],
            [at::PLATFORM, platform],
            [at::EXECFN, name],
            [at::NULL, 0],
        ]
    };
    let pointers = 1 + (taken.arguments + 1) + (taken.variables + 1);
    let size = pointers * WORD + size_of_val(auxiliary) + size_of_val(&last(0));
    let length = start.checked_sub(size)? / ALIGNMENT * ALIGNMENT;
    let stack_pointer = vectors.as_ptr() as u64 + length as u64;

    let mut vectors = Writer { buffer: vectors, length };
    vectors.word(taken.arguments as u64)?;
    for count in [taken.arguments, taken.variables] {
        addresses.by_ref().take(count).try_for_each(|address| vectors.word(address))?;
        vectors.word(0)?;
    }
    for &word in auxiliary.as_flattened().iter().chain(last(addresses.next()?).as_flattened()) {
        vectors.word(word)?;
    }
    Some(stack_pointer)
}

/// Writes the arguments, the environment and the program's file name.
fn take(catalogue: Catalogue, public: &PublicStack, strings: &mut Writer) -> Option<Taken> {
    let header = catalogue.header;
    let fixed = header.fixed_arguments != 0;
    let mut taken = Taken::default();
    // The vectors end at their null pointers, so the kernel's count is not needed.
    let mut words = public.words().skip(1);

    while let address @ 1.. = words.next()? {
        if !fixed {
            strings.string(public.bytes_from(address)?)?;
            taken.arguments += 1;
        }
    }
    if taken.arguments == 0 {
        for argument in catalogue.texts(header.arguments) {
            strings.text(argument)?;
            taken.arguments += 1;
        }
    }

    while let address @ 1.. = words.next()? {
        let start = strings.length;
        strings.string(public.bytes_from(address)?)?;
        if passes(catalogue, name_of(&strings.buffer[start..strings.length - 1])) {
            taken.variables += 1;
        } else {
            strings.length = start;
        }
    }
    for variable in catalogue.texts(header.fixed_variables) {
        strings.text(variable)?;
        taken.variables += 1;
    }

    let mut file_name = None;
    loop {
        match (words.next()?, words.next()?) {
            (at::NULL, _) => break,
            (key @ at::UID..=at::EGID, id) => taken.ids[(key - at::UID) as usize] = id as u32,
            (at::EXECFN, address) if !fixed => file_name = Some(address),
            _ => {}
        }
    }
    match file_name {
        Some(address) => strings.string(public.bytes_from(address)?)?,
        None => strings.text(catalogue.texts(header.arguments).next()?)?,
    }
    Some(taken)
}

/// The part of `NAME=VALUE` before the first `=`.
pub fn name_of(variable: &[u8]) -> &[u8] {
    variable.split(|&byte| byte == b'=').next().unwrap_or(variable)
}

/// Whether the kernel may set the variable called `name`.
fn passes(catalogue: Catalogue, name: &[u8]) -> bool {
    let header = catalogue.header;
    let matches = |patterns| {
        catalogue.texts(patterns).any(|pattern| match pattern {
            [prefix @ .., b'*'] => name.starts_with(prefix),
            _ => name == pattern,
        })
    };
    !catalogue.texts(header.fixed_variables).any(|variable| name_of(variable) == name)
        && (matches(header.passed_variables) || !matches(header.dropped_variables))
}
