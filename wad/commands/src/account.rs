//! Profiles and their accounts.

use std::sync::Arc;

use wa_common::{ProfileName, Result};
use wa_proto::{rpc, v1};
use wad_profile::Context;

use crate::Handler;
use crate::paging::Pager;

impl Handler for rpc::AccountList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::AccountList> {
        let pager = Pager::<String>::new(request.paging.as_ref())?;
        let names = cx
            .visible_profiles()
            .into_iter()
            .filter(|name| Some(name.as_str()) > pager.after.as_deref());
        let found = names
            .take(pager.wanted())
            .map(|name| (name.to_string(), cx.account_of(&name)))
            .collect();
        let (items, page) = pager.finish(cx, found);
        if items.is_empty() {
            let name = ProfileName::parse("personal")?;
            cx.suggest(wa_common::step::step(Some(&name), rpc::Setup, &[], "To link an account"));
        }
        Ok(v1::AccountList { items, page, notes: None })
    }
}

impl Handler for rpc::AccountShow {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::AccountAnswer> {
        let (account, remedy) = cx.account()?;
        if let Some(step) = remedy {
            cx.suggest(step);
        }
        Ok(v1::AccountAnswer { item: Some(account), notes: None })
    }
}
