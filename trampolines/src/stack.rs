// SPDX-License-Identifier: BSD-3-Clause
//! Builds the program's private initial stack from the kernel's public one, by the signed rules.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, IntoBytes};

use crate::catalogue::{Catalogue, Header};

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

    /// Shows the kernel as many of `bytes` as fit at `address`.
    pub fn show<'b>(&self, address: u64, bytes: impl IntoIterator<Item = &'b u8>) {
        let places = self.bytes.iter().skip(address.wrapping_sub(self.address) as usize);
        places.zip(bytes).for_each(|(place, &byte)| place.store(byte, Relaxed));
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
    is_secure: bool,
    kept: Kept,
}

/// How many bytes of the kernel's own strings still describe the process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kept {
    /// All of its arguments, or only the first if they are fixed.
    pub arguments: u64,
    /// The variables that passed, which now come first on the public stack.
    pub variables: u64,
}

/// An initial stack.
pub struct Built<'a> {
    /// The stack pointer.
    pub pointer: u64,
    /// The addresses of `argv[0]` and of `AT_EXECFN`'s string.
    pub names: [u64; 2],
    /// The auxiliary vector, with its last entry.
    pub auxiliary: &'a mut [[U64; 2]],
    /// Whether it has `AT_SECURE`.
    pub is_secure: bool,
    /// What it took from the public stack.
    pub kept: Kept,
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

/// Writes an initial stack at the end of `buffer`, which is aligned as a stack is. Fails if the
/// public stack is malformed.
///
/// The auxiliary vector is `auxiliary`, the ids, `AT_SECURE` and the entries that point into the
/// stack. The strings lie end to end as Linux lays them, for programs that set their title. What
/// the vector points to comes after them, so that its addresses say nothing of their length.
pub fn build<'a>(
    catalogue: Catalogue,
    public: &PublicStack,
    auxiliary: &[[u64; 2]],
    random: &[u8; 16],
    buffer: &'a mut [u8],
) -> Option<Built<'a>> {
    let mut strings = Writer { buffer, length: 0 };
    let taken = take(catalogue, public, &mut strings)?;
    strings.text(b"aarch64")?;
    strings.bytes(random)?;
    strings.word(0)?;

    let Writer { buffer, length } = strings;
    let start = buffer.len() - length;
    buffer.copy_within(..length, start);
    let (vectors, strings) = buffer.split_at_mut(start);
    let addresses = strings.split(|&byte| byte == 0).map(|string| string.as_ptr() as u64);
    let mut after_variables = addresses.clone().skip(taken.arguments + taken.variables);

    let file_name = after_variables.next()?;
    let [uid, euid, gid, egid] = taken.ids.map(u64::from);
    let last = [
        [at::UID, uid],
        [at::EUID, euid],
        [at::GID, gid],
        [at::EGID, egid],
        [at::SECURE, taken.is_secure.into()],
        [at::EXECFN, file_name],
        [at::PLATFORM, after_variables.next()?],
        [at::RANDOM, after_variables.next()?],
        [at::NULL, 0],
    ];
    let pointers_size = (1 + (taken.arguments + 1) + (taken.variables + 1)) * WORD;
    let size = pointers_size + size_of_val(auxiliary) + size_of_val(&last);
    let first = start.checked_sub(size)? / ALIGNMENT * ALIGNMENT;
    let vectors = &mut vectors[first..first + size];

    let (mut words, mut addresses) = (Writer { buffer: vectors, length: 0 }, addresses);
    words.word(taken.arguments as u64)?;
    for count in [taken.arguments, taken.variables] {
        addresses.by_ref().take(count).try_for_each(|address| words.word(address))?;
        words.word(0)?;
    }
    words.bytes(auxiliary.as_bytes())?;
    words.bytes(last.as_bytes())?;
    Some(Built {
        pointer: vectors.as_ptr() as u64,
        names: [strings.as_ptr() as u64, file_name],
        auxiliary: FromBytes::mut_from_bytes(&mut vectors[pointers_size..]).ok()?,
        is_secure: taken.is_secure,
        kept: taken.kept,
    })
}

/// Writes the arguments, the environment and the program's file name.
fn take(catalogue: Catalogue, public: &PublicStack, strings: &mut Writer) -> Option<Taken> {
    let header = catalogue.header;
    let fixed = header.has(Header::FIXED_ARGUMENTS);
    let mut taken = Taken::default();
    // The vectors end at their null pointers, so the kernel's count is not needed.
    let mut words = public.words().skip(1);

    while let address @ 1.. = words.next()? {
        if !fixed {
            strings.string(public.bytes_from(address)?)?;
            taken.arguments += 1;
            taken.kept.arguments = strings.length as u64;
        } else if taken.kept.arguments == 0 {
            taken.kept.arguments = public.bytes_from(address)?.position(|it| it == 0)? as u64 + 1;
        }
    }
    if taken.arguments == 0 {
        for argument in catalogue.texts(header.arguments) {
            strings.text(argument)?;
            taken.arguments += 1;
        }
    }

    let (first, mut public_start) = (strings.length, None);
    while let address @ 1.. = words.next()? {
        let start = strings.length;
        public_start.get_or_insert(address);
        strings.string(public.bytes_from(address)?)?;
        if catalogue.admits(&strings.buffer[start..strings.length - 1]) {
            taken.variables += 1;
        } else {
            strings.length = start;
        }
    }
    // These came from the kernel. The fixed ones, which follow, must never go back to it.
    let passed = &strings.buffer[first..strings.length];
    public_start.into_iter().for_each(|address| public.show(address, passed));
    taken.kept.variables = passed.len() as u64;
    for variable in catalogue.texts(header.fixed_variables) {
        strings.text(variable)?;
        taken.variables += 1;
    }

    let mut file_name = None;
    loop {
        match (words.next()?, words.next()?) {
            (at::NULL, _) => break,
            (key @ at::UID..=at::EGID, id) => taken.ids[(key - at::UID) as usize] = id as u32,
            (at::SECURE, value) => taken.is_secure = value != 0,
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
