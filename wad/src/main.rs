//! The `wad` binary.

fn main() -> std::process::ExitCode {
    wad::launch::main()
}
