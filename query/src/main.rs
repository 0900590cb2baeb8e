/// With many cgroups, a report takes longer and holds more memory with that of glibc.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ioquery::main(std::env::args_os().collect()).into()
}
