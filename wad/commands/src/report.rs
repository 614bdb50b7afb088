//! What a user can paste into a public bug report. No value here is a user's or a sender's text.

use std::env::consts::{ARCH, OS};
use std::sync::Arc;

use wa_common::Result;
use wa_proto::{rpc, v1};
use wad_profile::Context;

use super::doctor;
use crate::Handler;

impl Handler for rpc::DoctorReport {
    async fn handle(cx: &Arc<Context>, _: v1::BugReportRequest) -> Result<v1::BugReportAnswer> {
        // A check's message and step name ids, paths and the profile.
        let without_words = |check: v1::Check| v1::CheckVerdict {
            name: check.name,
            status: check.status,
            reason: check.reason,
        };
        let mut report = v1::BugReport {
            version: wa_common::VERSION.to_owned(),
            engine: wad_engine::VERSION.to_owned(),
            system: format!("{OS} {ARCH}"),
            checks: doctor::checks(cx, false).await?.into_iter().map(without_words).collect(),
            ..Default::default()
        };
        // The checks say why a profile or its archive cannot be had.
        if let Ok(profile) = cx.whole_profile() {
            report.web_version = profile.engine.web_version();
            report.unknowns = profile.engine.unknowns();
            if let Ok(account) = profile.account() {
                report.connection = account.connection;
                report.history = account.history;
            }
        }
        Ok(v1::BugReportAnswer { item: Some(report), notes: None })
    }
}
