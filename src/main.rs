fn main() -> std::process::ExitCode {
    clsweep::cli::main()
}
