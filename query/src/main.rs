/// With many cgroups, glibc's takes a tenth of a report's time and holds a third more memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ioquery::main(std::env::args_os().collect()).into()
}
