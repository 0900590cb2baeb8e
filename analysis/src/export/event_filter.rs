//! Keeps the block events of some devices.

use iorec_schema::event::{Action, Event, MAX_IDS};

/// Follows which ids are in use on a kept device.
pub struct EventFilter<'a> {
    contexts: &'a [bool],
    ids: Vec<bool>,
    last_ns: Option<i64>,
}

impl<'a> EventFilter<'a> {
    /// `contexts` says which of the segment's are kept.
    pub fn new(contexts: &'a [bool]) -> Self {
        Self { contexts, ids: vec![true; MAX_IDS as usize], last_ns: None }
    }

    pub fn passes(&mut self, event: &mut Event) -> bool {
        let of_context = event.extent.map(|extent| self.contexts[extent.context as usize]);
        if event.id == 0 {
            return of_context.unwrap_or(true);
        }
        let is_kept = of_context.unwrap_or(self.ids[event.id as usize]);
        self.ids[event.id as usize] = is_kept;
        match event.action {
            Action::Remap | Action::RequestRemap if !self.ids[event.peer as usize] => {
                event.peer = 0
            }
            _ => {}
        }
        is_kept
    }

    /// A row's position is its id, so one that is cut out leaves a row that says nothing.
    pub fn erase_unless_kept(&mut self, event: &mut Event) {
        if !self.passes(event) {
            *event = Event::new(self.last_ns.unwrap_or(event.ts_ns), Action::Cancel, 0, 0);
        }
        self.last_ns = Some(event.ts_ns);
    }
}
