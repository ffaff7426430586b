// SPDX-License-Identifier: BSD-3-Clause
//! Whom a thread acts as. The image names the first user, and the kernel has no say.

use alloc::vec::Vec;

use crate::linux::{EPERM, Result, require};

/// The ids of a user, or those of a group.
#[derive(Clone, Copy)]
pub struct Ids {
    pub real: u32,
    pub effective: u32,
    pub saved: u32,
    /// The one that files are judged by.
    pub files: u32,
}

#[derive(Clone)]
pub struct Credentials {
    pub user: Ids,
    pub group: Ids,
    pub groups: Vec<u32>,
}

impl Credentials {
    pub fn is_root(&self) -> bool {
        self.user.effective == 0
    }

    pub fn overrides_permissions(&self) -> bool {
        self.is_root() && self.user.files == 0
    }

    pub fn is_in(&self, group: u32) -> bool {
        self.group.files == group || self.groups.contains(&group)
    }

    /// Those that `access` judges by.
    pub fn real(&self) -> Self {
        Self { user: Ids::all(self.user.real), group: Ids::all(self.group.real), ..self.clone() }
    }

    pub fn after_exec(&self) -> Self {
        let settled = |ids: Ids| Ids { real: ids.real, ..Ids::all(ids.effective) };
        Self { user: settled(self.user), group: settled(self.group), ..self.clone() }
    }
}

impl Ids {
    pub fn all(id: u32) -> Self {
        Self { real: id, effective: id, saved: id, files: id }
    }

    fn has(self, id: u32) -> bool {
        [self.real, self.effective, self.saved].contains(&id)
    }

    /// `setuid`
    pub fn set(self, id: u32, is_root: bool) -> Result<Self> {
        if is_root {
            return Ok(Self::all(id));
        }
        require(id == self.real || id == self.saved, EPERM)?;
        Ok(Self { effective: id, files: id, ..self })
    }

    /// `setreuid`
    pub fn set_two(self, real: Option<u32>, effective: Option<u32>, is_root: bool) -> Result<Self> {
        require(is_root || real.is_none_or(|id| id == self.real || id == self.effective), EPERM)?;
        let new = self.set_three([real, effective, None], is_root)?;
        let is_saved = real.is_some() || effective.is_some_and(|id| id != self.real);
        Ok(Self { saved: if is_saved { new.effective } else { new.saved }, ..new })
    }

    /// `setresuid`
    pub fn set_three(self, ids: [Option<u32>; 3], is_root: bool) -> Result<Self> {
        require(is_root || ids.into_iter().flatten().all(|id| self.has(id)), EPERM)?;
        let [real, effective, saved] = ids;
        Ok(Self {
            real: real.unwrap_or(self.real),
            saved: saved.unwrap_or(self.saved),
            ..Self::all(effective.unwrap_or(self.effective))
        })
    }

    /// `setfsuid`, which fails in silence.
    pub fn set_files(self, id: u32, is_root: bool) -> Self {
        if is_root || self.has(id) { Self { files: id, ..self } } else { self }
    }
}
