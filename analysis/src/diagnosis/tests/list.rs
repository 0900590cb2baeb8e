//! What must hold for every cause in the list.

use std::any::Any;

use iorec_schema::subject;

use crate::diagnosis::causes::ALL;
use crate::diagnosis::symptom::Symptom;
use crate::model::owner::Owner;

/// On one disk, causes are taken in the order of the list, so any other claim would be ignored.
#[test]
fn on_one_disk_a_cause_explains_only_later_ones() {
    let causes: Vec<_> = ALL.iter().map(|listed| (listed.new)()).collect();
    let someone = Owner { pid: Some(1), ..Owner::default() };
    for (position, root) in causes.iter().enumerate() {
        for earlier in &causes[..=position] {
            for culprit in [None, Some(&someone)] {
                let symptom = Symptom {
                    is_by_roots_victim: true,
                    cause: (&**earlier as &dyn Any).type_id(),
                    class: earlier.profile().class,
                    is_above: false,
                    is_on_roots_device: true,
                    culprit,
                    roots_culprit: None,
                };
                let names = (root.profile().name, earlier.profile().name);
                assert!(!root.explains(&symptom), "{names:?}");
            }
        }
    }
}

#[test]
fn every_cause_needs_something_that_can_be_recorded() {
    for profile in ALL.iter().map(|listed| (listed.new)().profile()) {
        assert!(!profile.needs.is_empty(), "{}", profile.name);
        for need in profile.needs {
            assert!(subject::ALL.iter().any(|(name, _)| *name == need.subject), "{}", profile.name);
        }
    }
}
