//! The command line of `wad`, and the start of its process.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use wa_common::paths::create_private;
use wa_common::{Error, Paths, Reason, Result};
use wad_workflow::{start, template};

use crate::server::parent::Parent;
use crate::{logging, server};

/// The daemon of wa. `wa` starts it when it is needed.
///
/// WA_STATE_DIR and WA_CONFIG_DIR choose its folders, and WA_LOG its log level.
#[derive(Parser)]
#[command(name = "wad", version)]
struct Options {
    /// Append the log to this file instead of writing it to stderr.
    #[arg(long, value_name = "FILE")]
    log_file: Option<PathBuf>,
    /// What to do about the process that started this one.
    #[arg(long, hide = true)]
    parent: Option<Parent>,
    /// Run the templates of a workflow for the daemon that started this process.
    #[arg(long, hide = true)]
    templates: bool,
    /// Turn the Ogg Opus file on stdin into samples, for the daemon that started this process.
    #[arg(long, hide = true)]
    decode_opus: bool,
    /// Check the workflow on stdin for `wa workflows run --dry-run`.
    #[arg(long, hide = true)]
    check_workflow: bool,
}

pub fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wad: {error}");
            error.exit().code().into()
        }
    }
}

fn run(options: &Options) -> Result<()> {
    if options.templates {
        return template::sandbox::serve().map_err(Error::bug);
    }
    if options.decode_opus {
        return wad_media::opus::serve().map_err(Error::bug);
    }
    if options.check_workflow {
        return start::check_from_stdin().map_err(Error::bug);
    }
    if let Some(parent) = options.parent {
        parent.apply();
    }
    wad_runtime::memory::limit_heaps();
    umask(Mode::S_IRWXG | Mode::S_IRWXO);
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // Each client is a descriptor. Where the limit cannot be raised, they queue.
        setrlimit(Resource::RLIMIT_NOFILE, most.min(1 << 16), most).ok();
    }
    let paths = Paths::from_env()?;
    create_private(&paths.state)?;
    logging::start(options.log_file.as_deref()).map_err(|cause| {
        Error::new(Reason::ConfigInvalid, format!("The log file cannot be opened: {cause}."))
    })?;
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // Decoding a deeply nested message from a sender recurses, with large frames in debug builds.
    runtime.worker_threads(cores.clamp(2, 4)).thread_stack_size(16 << 20);
    let runtime = runtime.enable_all().build().map_err(Error::bug)?;
    let served = runtime.block_on(server::serve(paths));
    // The stores are closed. A download on a blocking thread is not worth waiting for.
    runtime.shutdown_background();
    served
}
