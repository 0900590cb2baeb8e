/// An analysis frees and takes tens of megabytes for each segment, which libc would get from the kernel anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ioquery::main(std::env::args_os().collect()).into()
}
