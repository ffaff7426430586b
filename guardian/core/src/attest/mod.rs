// SPDX-License-Identifier: BSD-3-Clause
//! Reports, sealing keys and counters, which a process gets without the kernel's help.
// extension: begin

mod measure;
mod report;
pub mod store;

use crate::prelude::*;
use blindfold_abi::{attest::*, image::Digest};
use blindfold_crypto::{Purpose, RootKey, digest};
use store::{Name, Store};

/// Whose key or counter it is, in the form that derives it: the binding and the version, the
/// image's measurement or its signer, and the label.
type Context = [[u8; 32]; 3];

/// What the device can say of itself, and what it remembers.
pub struct Device {
    root: RootKey,
    /// Zeros until they are measured.
    firmware: Digest,
    kernel: Digest,
    store: Store,
}

impl Device {
    pub fn new(secret: &[u8; 32], machine: &impl Machine) -> Box<Self> {
        let (root, store) = (RootKey::new(secret), Store::load(machine));
        Box::new(Self { root, firmware: [0; _], kernel: [0; _], store })
    }

    /// Names are secret, so nobody can search for two that are the same.
    fn name(&self, purpose: Purpose, context: &[u8]) -> Name {
        *self.root.derive(purpose, context).first_chunk().expect("a name is shorter than a key")
    }

    /// Refuses an image that its signer has retired, or may have. Format 1 has version 0.
    pub fn check_version(&self, image: &Image) -> Result {
        require!(!matches!(self.store, Store::Damaged), Status::BadStore);
        if let Store::Open(log) = &self.store
            && !log.is_empty()
        {
            let stored = log.get(&self.name(Purpose::Versions, &image.manifest.signer));
            require!(image.policy.image_version >= stored.saturating_sub(1), Status::Retired);
        }
        Ok(())
    }
}

fn measurement(image: &Image) -> Digest {
    digest(&[image.manifest.as_bytes(), image.policy.as_bytes()].concat())
}

impl<M: Machine> Task<'_, M> {
    pub fn may_attest(&self, immediate: u64) -> bool {
        (SVC_REPORT..=SVC_RETIRE).contains(&immediate)
            && self.process.image.policy.has(Policy::ATTEST)
    }

    /// Serves an `svc`. The kernel may be asked for a page, but never has a say in the result.
    #[cold]
    pub fn attest(&mut self, immediate: u64) -> Outcome {
        let arguments = core::array::from_fn(|index| self.thread.registers.x[index]);
        let instead = self.answer(immediate, arguments).map_or_else(|it| it, Instead::Answer);
        // Like `exit`, it is made again until it ends: the kernel cannot fail it, as with `ENODEV`.
        self.hold_back(EXIT, instead)
    }

    fn answer(&mut self, immediate: u64, arguments: [u64; 4]) -> Result<u64, Instead> {
        self.memory.need_room()?;
        let image = self.process.image.clone();
        // The kernel could keep a process of a retired image running for ever.
        require!(self.memory.device.check_version(&image).is_ok(), EKEYREVOKED);
        match (immediate, arguments) {
            (SVC_REPORT, [data, buffer, size, _]) => {
                let data = self.get(data)?;
                let report = self.memory.device.report(&image, &data);
                require!(report.len() as u64 <= size, ERANGE);
                self.put(buffer, &report)?;
                Ok(report.len() as u64)
            }
            (SVC_KEY, [.., buffer]) => {
                let context = self.context(arguments)?;
                let key = self.memory.device.root.derive(Purpose::Sealing, context.as_bytes());
                self.put(buffer, &*key)?;
                Ok(0)
            }
            (SVC_COUNTER, [.., next]) => {
                let context = self.context(arguments)?;
                let name = self.memory.device.name(Purpose::Counter, context.as_bytes());
                // Of two copies of a program that have read one value, only one can move on.
                let value = self.memory.device.store.log()?.get(&name);
                require!(next == 0 || next == value + 1, ESTALE);
                self.raise(name, next)
            }
            (_, [version, ..]) => {
                require!(image.policy.image_version >= version, EACCES);
                require!(version < FIRST_ERROR, EINVAL);
                let name = self.memory.device.name(Purpose::Versions, &image.manifest.signer);
                // One more is stored, so that even 0 takes the signer's place while there is one.
                Ok(self.raise(name, version + 1)? - 1)
            }
        }
    }

    fn raise(&mut self, name: Name, value: u64) -> Result<u64, Instead> {
        Ok(self.memory.device.store.log()?.raise(&mut self.memory.machine, name, value)?)
    }

    fn context(&mut self, [binding, version, label, _]: [u64; 4]) -> Result<Context, Instead> {
        let image = &self.process.image;
        let owner = match binding {
            BIND_IMAGE => measurement(image),
            BIND_SIGNER => image.manifest.signer,
            _ => return Err(EINVAL.into()),
        };
        require!(version <= image.policy.image_version.get(), EACCES);
        let numbers = [binding, version, 0, 0].map(u64::to_le_bytes);
        Ok([zerocopy::transmute!(numbers), owner, self.get::<Label>(label)?])
    }
}
