//! The file that a process has mapped at an address.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::bpf_find_vma;

use crate::kernel::{Task, address_in};
use crate::probe_read::{Area, File, peek};
use crate::relocations::Pointer;

/// A red-black tree of a million mappings is no deeper.
const MAX_DEPTH: u32 = 40;

/// Null for memory of no file, and `None` if the kernel does not say.
#[inline(always)]
pub fn file_at(task: Task, address: u64) -> Option<File> {
    if crate::IS_OLDER {
        if !(older!(has_area_tree)) {
            return None;
        }
        let memory = address_in(task.0, config!(offsets.task_memory));
        let area = find_area(peek(memory + u64::from(config!(offsets.memory_areas))), address);
        return (area != 0).then(|| Area(area).file());
    }
    extern "C" fn note_file(_task: Pointer, area: Pointer, file: &mut u64) -> i64 {
        *file = address_in(area, config!(offsets.area_file));
        0
    }
    let mut file = 0u64;
    // SAFETY: `note_file` has the signature that the helper expects, and `file` outlives the call.
    let status = unsafe {
        let (task, found) = (task.0.cast_mut().cast(), (&raw mut file).cast());
        bpf_find_vma(task, address, note_file as *mut c_void, found, 0)
    };
    // The helper does not wait for another thread that is changing the mappings.
    (status == 0).then_some(File(file))
}

loop_bodies! {
    /// It takes no lock, and so may miss a mapping while another thread changes them.
    fn find_area(root: u64, address: u64) -> u64 {
        let mut node = root;
        for _ in 0..MAX_DEPTH {
            let area = Area(node.wrapping_sub(config!(offsets.area_node).into()));
            node = match () {
                () if node == 0 => break,
                () if address < area.start() => area.left(),
                () if address >= area.end() => area.right(),
                () => return area.0,
            };
        }
        0
    }
}
