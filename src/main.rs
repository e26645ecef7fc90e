fn main() -> std::process::ExitCode {
    jobtrace::cli::main()
}
