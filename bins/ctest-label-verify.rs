fn main() -> std::process::ExitCode {
    ctest_label_verify::main()
}
