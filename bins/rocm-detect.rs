fn main() -> std::process::ExitCode {
    rocm_detect::main()
}
