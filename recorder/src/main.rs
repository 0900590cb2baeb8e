fn main() -> std::process::ExitCode {
    iorec::main()
}
