// SPDX-License-Identifier: BSD-3-Clause
//! Finds what the kernel names, without a lock that every core needs.

use alloc::{boxed::Box, sync::Arc};

use super::{Cpu, Lock, Rank};

const BUCKETS: usize = 256;

/// A hash table whose links come from the arena of whatever they lead to, and go back to it.
pub struct Registry<T>(Box<[Bucket<T>; BUCKETS]>);

/// Each has a cache line of its own.
#[repr(align(64))]
struct Bucket<T>(Lock<Chain<T>>);

type Chain<T> = Option<Box<Link<T>>>;

struct Link<T> {
    key: u64,
    value: Arc<T>,
    next: Chain<T>,
}

/// The part of a chain that starts with a key's link, or else its end.
fn seek<T>(mut chain: &mut Chain<T>, key: u64) -> &mut Chain<T> {
    while chain.as_ref().is_some_and(|link| link.key != key) {
        chain = &mut chain.as_mut().expect("there is a link").next;
    }
    chain
}

impl<T> Registry<T> {
    pub fn new() -> Self {
        Self(super::boxed_array(|| Bucket(Lock::new(None))))
    }

    /// Spreads keys evenly, even those that come at a regular distance.
    fn bucket(&self, key: u64) -> &Lock<Chain<T>> {
        const GOLDEN_RATIO: u32 = 0x9e37_79b9;
        let mixed = (key as u32).wrapping_mul(GOLDEN_RATIO);
        &self.0[(mixed >> (u32::BITS - BUCKETS.ilog2())) as usize].0
    }

    #[inline(always)]
    pub fn find(&self, cpu: &impl Cpu, key: u64) -> Option<Arc<T>> {
        let mut chain = self.bucket(key).lock(cpu, Rank::Bucket);
        seek(&mut chain, key).as_ref().map(|link| link.value.clone())
    }

    /// Returns false, and changes nothing, if the key is taken.
    pub fn insert(&self, cpu: &impl Cpu, key: u64, value: Arc<T>) -> bool {
        let link = Box::new(Link { key, value, next: None });
        let mut chain = self.bucket(key).lock(cpu, Rank::Bucket);
        let end = seek(&mut chain, key);
        let is_free = end.is_none();
        if is_free {
            *end = Some(link);
        }
        is_free
    }

    pub fn remove(&self, cpu: &impl Cpu, key: u64) -> Option<Arc<T>> {
        let mut chain = self.bucket(key).lock(cpu, Rank::Bucket);
        let place = seek(&mut chain, key);
        let link = place.take()?;
        *place = link.next;
        Some(link.value)
    }
}
