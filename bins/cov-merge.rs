fn main() -> std::process::ExitCode {
    cov_merge::main()
}
