//! The `query-integrity` command.

fn main() -> std::process::ExitCode {
    query_integrity::cli::main()
}
