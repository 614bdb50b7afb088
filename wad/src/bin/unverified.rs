//! A `wad` that takes the simulator's certificate, for the tests of linking. It refuses any
//! endpoint off loopback.

fn main() -> std::process::ExitCode {
    wad::launch::main()
}
