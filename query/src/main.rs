fn main() -> std::process::ExitCode {
    ioquery::main()
}
