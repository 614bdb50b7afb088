//! Compiles `wa/v1/*.proto` into message types, their JSON form and the command table.

mod check;
mod json;
mod model;
mod table;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=wa");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut files: Vec<_> =
        fs::read_dir("wa/v1")?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.sort();

    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(files).map_err(|error| anyhow::anyhow!("{error:?}"))?;
    // Only the pool keeps custom options; `file_descriptor_set` drops them.
    let pool = compiler.descriptor_pool();
    let api = model::Api::read(&pool);
    check::declarations(&api).context("a declaration in proto/wa/v1 is incomplete")?;

    let mut config = prost_build::Config::new();
    // Unlike prost's own, the standard `Debug` is compiled only where it is used.
    config.skip_debug(["."]).type_attribute(".", "#[derive(Debug)]");
    json::add_attributes(&api, &mut config);
    config.compile_fds(compiler.file_descriptor_set())?;
    fs::write(out.join("table.rs"), table::emit(&api))?;
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    Ok(())
}
