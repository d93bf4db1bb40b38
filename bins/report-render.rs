fn main() -> std::process::ExitCode {
    report_render::main()
}
