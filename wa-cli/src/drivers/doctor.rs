//! `doctor`. The daemon makes the checks; when it cannot be had, that is the diagnosis.

use wa_common::{Error, Reason, Result, Settings};
use wa_proto::v1::{Check, Diagnosis, DiagnosisAnswer, Verdict};

use super::{Reply, remote};
use crate::job::Job;

pub async fn run(job: &Job) -> Result<Reply> {
    let unreachable = match remote::run(job).await {
        Err(error)
            if error.is_any(&[
                Reason::DaemonUnavailable,
                Reason::DaemonOutdated,
                Reason::ConfigInvalid,
            ]) =>
        {
            error
        }
        outcome => return outcome,
    };
    let settings = match Settings::load(&job.paths().settings_file()) {
        Ok(_) => Check {
            name: "settings".to_owned(),
            status: Verdict::Ok.into(),
            message: "The settings are valid.".to_owned(),
            ..Check::default()
        },
        Err(error) => failed("settings", &error),
    };
    let checks = vec![failed("daemon", &unreachable), settings];
    let item = Diagnosis { healthy: false, checks, workers: Vec::new() };
    Reply::of(&DiagnosisAnswer { item: Some(item), notes: None })
}

fn failed(name: &str, error: &Error) -> Check {
    Check {
        name: name.to_owned(),
        status: Verdict::Failed.into(),
        message: error.message().to_owned(),
        reason: Some(error.reason().to_owned()),
        step: error.step(),
    }
}
