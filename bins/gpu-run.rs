fn main() -> std::process::ExitCode {
    gpu_run::main()
}
