//! Kernel objects whose type the verifier cannot follow, such as a descriptor's file. Each read is
//! a helper call, and gives zero for a bad address.

use core::mem::{MaybeUninit, transmute_copy};

use aya_ebpf::helpers::generated::bpf_probe_read_kernel;
use zerocopy::FromBytes;

use crate::relocations::{Pointer, Scalar};

/// What lies at any address of the kernel's.
#[inline(always)]
pub fn peek<T: FromBytes>(address: u64) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the helper fills all of `value`, with zeros if it cannot read the source, and any
    // bytes are a valid `T`.
    unsafe {
        bpf_probe_read_kernel(value.as_mut_ptr().cast(), size_of::<T>() as u32, address as _);
        value.assume_init()
    }
}

/// [`peek`] for a type that may hold a pointer.
#[inline(always)]
pub fn copy<T: Scalar>(address: Pointer) -> T {
    // SAFETY: the number has the size of a `T`, and any bytes are a valid one.
    unsafe {
        match size_of::<T>() {
            1 => transmute_copy(&peek::<u8>(address as u64)),
            2 => transmute_copy(&peek::<u16>(address as u64)),
            4 => transmute_copy(&peek::<u32>(address as u64)),
            _ => transmute_copy(&peek::<u64>(address as u64)),
        }
    }
}

/// Has the verifier forget what it knows of a value. Linux 6.1 checks a loop's step only from the
/// state in which the loop begins, and then removes the branches that later steps would take.
#[inline(always)]
pub fn obscure<T: FromBytes>(value: &mut T) {
    if crate::IS_OLDER {
        return;
    }
    let address = core::ptr::from_mut(value);
    // SAFETY: the helper copies the value onto itself, and any bytes are a valid `T`.
    unsafe { bpf_probe_read_kernel(address.cast(), size_of::<T>() as u32, address.cast()) };
}

macro_rules! read_object {
    ($name:ident { $($method:ident: $type:ty = $offset:ident),* $(,)? }) => {
        #[derive(Clone, Copy, PartialEq, Eq, FromBytes)]
        #[repr(transparent)]
        pub struct $name(pub u64);

        impl $name {
            $(
                #[inline(always)]
                pub fn $method(self) -> $type {
                    peek(self.0.wrapping_add(config!(offsets.$offset).into()))
                }
            )*
        }
    };
}

read_object!(File {
    inode: Inode = file_inode,
    mapping: Mapping = file_mapping,
    flags: u32 = file_flags,
    dentry: Dentry = file_dentry,
    public_mount: u64 = file_mount,
    private: u64 = file_private,
});
read_object!(Inode {
    mode: u16 = inode_mode,
    number: u64 = inode_number,
    generation: u32 = inode_generation,
    flags: u32 = inode_flags,
    device: u32 = inode_device,
    file_system: FileSystem = inode_super,
    mapping: Mapping = inode_mapping,
    first_alias: u64 = inode_first_alias,
    link: u64 = inode_link,
    bytes: u64 = inode_bytes,
    node: Node = inode_private,
});
read_object!(FileSystem {
    device: u32 = super_device,
    flags: u64 = super_flags,
    root: Dentry = super_root,
    magic: u64 = super_magic,
    backing: Backing = super_backing,
});
read_object!(Backing { capabilities: u32 = backing_capabilities, id: u64 = backing_id });
read_object!(Dentry {
    parent: Dentry = dentry_parent,
    inode: Inode = dentry_inode,
    file_system: FileSystem = dentry_super,
    hash_and_length: u64 = dentry_hash_and_length,
    name: u64 = dentry_name,
    hashed: u64 = dentry_hashed,
});
read_object!(Lookup { dentry: Dentry = lookup_dentry });
read_object!(Folders {
    root_mount: u64 = fs_root_mount,
    root: Dentry = fs_root_dentry,
    current_mount: u64 = fs_current_mount,
    current: Dentry = fs_current_dentry,
});
read_object!(Node { id: u64 = node_id, name: u64 = node_name, object: u64 = node_object });
read_object!(Device { number: u32 = device_number });
read_object!(Mount {
    parent: Mount = mount_parent,
    mount_point: Dentry = mount_point,
    root: Dentry = mount_root,
});
read_object!(Mapping { host: Inode = mapping_host });
read_object!(Vector { page: Page = vector_page });
read_object!(Page {
    flags: u64 = page_flags,
    head: u64 = page_head,
    mapping: Mapping = folio_mapping,
    index: u64 = folio_index,
});
read_object!(BlockDevice { holder: u64 = bdev_holder });
read_object!(Bio {
    next: Bio = bio_next,
    op_flags: u32 = bio_op_flags,
    sector: u64 = bio_sector,
    size: u32 = bio_size,
    private: u64 = bio_private,
});
read_object!(Partition {
    number: u32 = partition_number,
    start: u64 = partition_start,
    length: u64 = partition_length,
});
read_object!(Area {
    start: u64 = area_start,
    end: u64 = area_end,
    left: u64 = area_left,
    right: u64 = area_right,
    file: File = area_file,
});
read_object!(Subsystem { cgroup: Cgroup = css_cgroup });
read_object!(Cgroup { node: Node = cgroup_node, parent: Subsystem = cgroup_parent_css });
read_object!(Iocb { file: File = iocb_file });
read_object!(UringRequest {
    file: File = uring_file,
    opcode: u8 = uring_opcode,
    flags: u32 = uring_flags,
    descriptor: u32 = uring_descriptor,
    result: i32 = uring_result,
    sync_flags: u32 = uring_sync_flags,
});

pub mod file_type {
    pub const MASK: u16 = 0o170_000;
    pub const REGULAR: u16 = 0o100_000;
    pub const BLOCK_DEVICE: u16 = 0o060_000;
    pub const FOLDER: u16 = 0o040_000;
    pub const LINK: u16 = 0o120_000;
}

impl Inode {
    #[inline(always)]
    pub fn file_type(self) -> u16 {
        self.mode() & file_type::MASK
    }

    /// Null if it has no name in memory.
    #[inline(always)]
    pub fn any_dentry(self) -> Dentry {
        match self.first_alias() {
            0 => Dentry(0),
            alias => Dentry(alias.wrapping_sub(config!(offsets.dentry_alias).into())),
        }
    }

    /// For the inode behind a block device's cache: whether a file system or a volume has the device.
    #[inline(always)]
    pub fn is_held_device(self) -> bool {
        BlockDevice(self.0.wrapping_sub(config!(offsets.bdev_inode_inode).into())).holder() != 0
    }
}

impl Device {
    #[inline(always)]
    pub fn around(object: u64) -> Self {
        Self(object.wrapping_sub(config!(offsets.device_object).into()))
    }
}

impl Mount {
    #[inline(always)]
    pub fn around(public: u64) -> Self {
        Self(public.wrapping_sub(config!(offsets.mount_public).into()))
    }
}

impl Page {
    /// The first page of its folio:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/page-flags.h#L240-L247>
    #[inline(always)]
    pub fn folio(self) -> Self {
        let head = self.head();
        match head {
            _ if head & 1 == 0 => self,
            // Some kernels keep a mask for the page's address in place of the head's address.
            _ if head >> 32 == u32::MAX.into() => Self(self.0 & head),
            _ => Self(head - 1),
        }
    }
}
