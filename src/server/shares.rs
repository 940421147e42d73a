//! Keeps one project, whose calls hang or queue, from taking all the server's slots.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::model::ProjectId;

/// A project may hold fewer slots than are free, and so at most half. However many projects are stuck, each takes only
/// half of what the others left.
pub struct Shares {
    slots: usize,
    held: Mutex<HashMap<ProjectId, usize>>,
}

pub struct Share<'a> {
    shares: &'a Shares,
    project: &'a ProjectId,
}

impl Shares {
    pub fn new(slots: usize) -> Self {
        Self { slots, held: Mutex::default() }
    }

    pub fn take<'a>(&'a self, project: &'a ProjectId) -> Option<Share<'a>> {
        let mut held = self.held.lock();
        let free = self.slots.saturating_sub(held.values().sum());
        if held.get(project).is_some_and(|&own| own >= free) {
            return None;
        }
        *held.entry(project.clone()).or_default() += 1;
        Some(Share { shares: self, project })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let mut held = self.shares.held.lock();
        match held.get_mut(self.project) {
            Some(own) if *own > 1 => *own -= 1,
            _ => _ = held.remove(self.project),
        }
    }
}
