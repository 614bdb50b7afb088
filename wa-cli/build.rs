//! Links `wa` at a fixed address on Linux.
//!
//! A position-independent `wa` has the loader patch some 18,000 pointers at every start, which is a
//! quarter of all the page faults of a read command. `wad`, which faces the network, stays
//! position-independent.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_glibc = env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu"));
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|it| it.contains("crt-static"));
    if is_glibc && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
