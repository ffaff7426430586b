// SPDX-License-Identifier: BSD-3-Clause
//! Private shared memory, whose pages belong to an object and not to a mapping.

use super::paging::{Place, Source};
use crate::linux::*;
use crate::{PAGE, Result, System, pages};
use blindfold_abi::call::Call;
use blindfold_abi::process::OBJECT_NAMES;
use std::collections::BTreeMap;

/// An object's family, and its name there.
pub type ObjectId = (u64, u64);

pub struct Object {
    /// By offset.
    pub pages: BTreeMap<u64, Place>,
    /// It has a name that has not been released.
    is_kept: bool,
}

impl System {
    /// The family of a process.
    pub fn family(&mut self, root: u64) -> Result<u64> {
        self.space(root).map(|space| space.family)
    }

    /// Acts while no other racer uses a family's objects.
    pub(super) fn with_objects<T>(&mut self, family: u64, act: impl FnOnce(&mut Self) -> T) -> T {
        self.lock_space(family);
        let result = act(self);
        self.unlock_space(family);
        result
    }

    /// The same, if a page is an object's.
    pub(super) fn with_page<T>(
        &mut self,
        root: u64,
        page: u64,
        act: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        match self.mapping(root, page)?.source {
            Source::Object((family, _), _) => self.with_objects(family, act),
            _ => act(self),
        }
    }

    /// Whether an object can be mapped. A new name makes one.
    pub(super) fn open_object(&mut self, id @ (family, name): ObjectId) -> bool {
        let next_name = self.kernel.next_names.entry(family).or_default();
        let is_named = name < OBJECT_NAMES;
        if is_named && name < *next_name {
            return self.kernel.objects.get(&id).is_some_and(|object| object.is_kept);
        }
        if is_named {
            *next_name = name + 1;
        }
        self.kernel.objects.insert(id, Object { pages: BTreeMap::new(), is_kept: is_named });
        true
    }

    pub(super) fn release_object(&mut self, id: ObjectId) -> u64 {
        let object = self.kernel.objects.get_mut(&id);
        if object.is_some_and(|object| std::mem::take(&mut object.is_kept)) { 0 } else { EBADF }
    }

    /// The root and the address of each page whose source passes a test.
    fn mappers(&self, is_meant: impl Fn(Source) -> bool) -> Vec<(u64, u64)> {
        let all = self.kernel.spaces.iter().flat_map(|(&root, space)| {
            space.pages.iter().map(move |(&page, mapping)| (root, page, mapping.source))
        });
        all.filter(|&(.., source)| is_meant(source)).map(|(root, page, _)| (root, page)).collect()
    }

    /// Clears the entry for a page, and if it is an object's, every other entry for it.
    pub fn unmap_everywhere(&mut self, root: u64, page: u64) -> Result {
        let source @ Source::Object(..) = self.mapping(root, page)?.source else {
            return self.unmap(root, page);
        };
        let mappers = self.mappers(|it| it == source);
        mappers.into_iter().try_for_each(|(root, page)| self.unmap(root, page))
    }

    /// `MADV_REMOVE`, which stops at private memory.
    pub(super) fn punch(&mut self, thread: u64, start: u64, length: u64) -> Result<u64> {
        let root = self.task(thread)?.root;
        for page in pages(start, length) {
            match self.mapping(root, page).map(|mapping| mapping.source) {
                Ok(Source::Object(..)) => self.with_page(root, page, |it| {
                    it.unmap_everywhere(root, page)?;
                    if let Place::Frame(frame) = std::mem::take(it.place(root, page)?) {
                        it.free(frame)?;
                    }
                    it.call(Call::Punch, &[thread, page + PAGE]).map(drop)
                })?,
                Ok(Source::Shared) | Err(_) => {}
                Ok(_) => return Ok(EINVAL),
            }
        }
        Ok(0)
    }

    /// Ends those of a family's objects that nothing keeps.
    pub(super) fn end_unused_objects(&mut self, family: u64) -> Result {
        self.with_objects(family, |it| {
            while let Some(id @ (_, name)) = it.unused_object(family) {
                let object = it.kernel.objects.remove(&id).expect("it has just been found");
                it.call(Call::EndObject, &[family, name])?;
                let mut frames = object.pages.into_values().filter_map(Place::frame);
                frames.try_for_each(|frame| it.free(frame))?;
            }
            Ok(())
        })
    }

    fn unused_object(&self, family: u64) -> Option<ObjectId> {
        let is_alive = self.kernel.spaces.values().any(|space| space.family == family);
        let is_mapped =
            |id| !self.mappers(|it| matches!(it, Source::Object(of, _) if of == id)).is_empty();
        let mut own = self.kernel.objects.range((family, 0)..=(family, u64::MAX));
        own.find(|&(&id, object)| !(is_alive && object.is_kept || is_mapped(id))).map(|(&id, _)| id)
    }
}
