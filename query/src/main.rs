fn main() -> std::process::ExitCode {
    ioquery::main(std::env::args_os().collect()).into()
}
