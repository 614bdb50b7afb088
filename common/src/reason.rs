//! The error catalogue: each reason with its exit code and retry safety, and each exit code with
//! its gRPC status.

use tonic::Code;

macro_rules! exits {
    ($($variant:ident $code:literal $name:literal $status:ident $meaning:literal)*) => {
        /// The kind of a command's end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Exit { $(#[doc = $meaning] $variant = $code),* }

        impl Exit {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),* }
            }

            pub fn status(self) -> Code {
                match self { $(Self::$variant => Code::$status),* }
            }
        }
    };
}

exits! {
    Ok 0 "ok" Ok "The command succeeded."
    Internal 1 "internal_error" Internal "A bug in wa."
    Validation 2 "validation_error" InvalidArgument "The command line or its input is wrong."
    Configuration 3 "configuration_error" FailedPrecondition "The settings or a store need fixing."
    Authentication 4 "authentication_error" Unauthenticated "The profile is not linked to a phone, or the token does not work."
    Permission 5 "permission_error" PermissionDenied "A permission, or WhatsApp's restriction of the account, forbids it."
    NotFound 6 "not_found" NotFound "Something that the command names does not exist."
    Confirmation 7 "confirmation_required" FailedPrecondition "A person must agree first."
    RateLimited 8 "rate_limited" ResourceExhausted "Too many writes; wait for `retry.after_ms`."
    Timeout 9 "timeout" DeadlineExceeded "Time ran out before anything was sent or changed."
    Network 10 "network_error" Unavailable "WhatsApp, or a webhook's endpoint, is out of reach, and nothing was sent."
    Provider 11 "provider_error" Aborted "WhatsApp, or a webhook's endpoint, said no."
    Unavailable 12 "provider_unavailable" Unavailable "The daemon or the device cannot serve now."
    InvalidResponse 13 "invalid_response" DataLoss "WhatsApp's answer made no sense."
    OutcomeUnknown 14 "outcome_unknown" Unknown "A write left, and whether it took effect is not known."
    WorkflowBlocked 15 "workflow_blocked" FailedPrecondition "A workflow waits at a gate, or a draft for its approval; the envelope is on stdout."
    Cancelled 130 "cancelled" Cancelled "The command was interrupted."
}

impl Exit {
    pub fn code(self) -> u8 {
        self as u8
    }

    pub fn from_code(code: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|exit| u32::from(exit.code()) == code)
    }
}

macro_rules! reasons {
    ($($variant:ident $id:literal $exit:ident $retry:ident $meaning:literal)*) => {
        /// Why a command failed. Scripts branch on [`Reason::id`], so an id never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason { $(#[doc = $meaning] $variant),* }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn id(self) -> &'static str {
                match self { $(Self::$variant => $id),* }
            }

            pub fn exit(self) -> Exit {
                match self { $(Self::$variant => Exit::$exit),* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),* }
            }

            /// Whether the same command can be run again without harm, and may then succeed.
            pub fn is_safe_to_retry(self) -> bool {
                match self { $(Self::$variant => $retry),* }
            }
        }
    };
}

const RETRY: bool = true;
const FINAL: bool = false;

reasons! {
    Crashed "command.crashed" Internal FINAL "The command hit a bug."

    UnknownCommand "usage.unknown-command" Validation FINAL "There is no such command."
    UnknownOption "usage.unknown-option" Validation FINAL "The command has no such option or argument."
    MissingArgument "usage.missing-argument" Validation FINAL "A required argument is missing."
    InvalidValue "usage.invalid-value" Validation FINAL "An argument's value is not allowed."
    ConflictingOptions "usage.conflicting-options" Validation FINAL "Two arguments exclude each other."
    TerminalRequired "usage.terminal-required" Validation FINAL "The command needs a person at a terminal."
    ProfileMissing "profile.missing" Validation FINAL "No profile was named."
    ProfileInvalid "profile.invalid" Validation FINAL "The profile's name is not allowed."
    ChatAmbiguous "chat.ambiguous" Validation FINAL "The name fits several chats, listed in `details.candidates`."
    CursorExpired "cursor.expired" Validation FINAL "The feed no longer holds what followed the cursor."
    InputEmpty "input.empty" Validation FINAL "The text is empty."
    InputInvalid "input.invalid" Validation FINAL "The input cannot be read, or is not UTF-8 text."
    InputTooLarge "input.too-large" Validation FINAL "The input is past a limit."
    OutputTooLarge "output.too-large" Validation FINAL "The output is past `--max-output-bytes`."
    OutputOneObject "output.one-object" Validation FINAL "The answer is one object, so `--jsonl` does not apply."
    OutputUnwritable "output.unwritable" Validation FINAL "The output cannot be written, as on a full disk."
    FileExists "file.exists" Validation FINAL "A file of that name exists already."
    OperationConflict "operation.conflict" Validation FINAL "The operation id already names another write."
    Unsupported "write.unsupported" Validation FINAL "That kind of chat or message does not take this write."
    NotOwnMessage "message.not-own" Validation FINAL "Someone else wrote the message."
    MessageAmbiguous "message.ambiguous" Validation FINAL "The ids of several messages have that ending."
    MessageTooOld "message.too-old" Validation FINAL "WhatsApp's time for editing or deleting the message is over."
    WrongFormat "media.wrong-format" Validation FINAL "The file is not in the format that its kind of message needs."
    SpeechFailed "speech.failed" Validation FINAL "The speech engine could not transcribe the file."
    ChannelFileForward "media.channel-file-forward" Validation FINAL "A channel's file would not open in another chat."
    OtherAccount "session.other-account" Validation FINAL "The profile belongs to another account."
    BackupWrongKey "backup.wrong-key" Validation FINAL "The key is not 64 digits, or is not the one of the phone's backup."
    BackupNeedsPassword "backup.password-protected" Validation FINAL "The phone's backup opens with a password or a passkey, which only WhatsApp can use."
    BackupIncrement "backup.increment" Validation FINAL "The file holds only what changed since the phone's last whole backup."
    BackupTooOld "backup.old-encryption" Validation FINAL "The phone's backup is encrypted with a key that WhatsApp keeps."
    PasskeyInvalid "passkey.invalid" Validation FINAL "The text is not the browser's result for this link. Nothing was sent, and the link still waits."
    PasskeyNotRequested "passkey.not-requested" Validation FINAL "No link waits for a passkey."
    OutboxEnded "outbox.ended" Validation FINAL "The message's time in the outbox is over; `details.outcome` says how."
    NotADraft "outbox.not-a-draft" Validation FINAL "The message does not wait for an approval."
    GateExpired "gate.expired" Validation FINAL "The gate's deadline came before its answer."
    GrantExists "grant.exists" Validation FINAL "A grant of that name exists already."
    WebhookExists "webhook.exists" Validation FINAL "A webhook of that name exists already."
    HttpMethod "http.method" Validation FINAL "The gateway does not take that method there."
    HttpMediaType "http.media-type" Validation FINAL "The gateway does not take a body of that type there."
    NotOpened "media.not-opened" Validation FINAL "The file was saved, but could run as a program, or nothing here opens it."
    NoTerminal "usage.no-terminal" Validation FINAL "The command needs a terminal."
    NotViewable "media.not-viewable" Validation FINAL "The file is neither a picture nor a small UTF-8 text."
    StoreNotDamaged "store.not-damaged" Validation FINAL "The journal is sound, so it is not replaced."
    WorkflowInvalid "workflow.invalid" Validation FINAL "The workflow file is wrong, or one of its templates cannot be evaluated."
    WorkflowAmbiguous "workflow.ambiguous" Validation FINAL "Several scopes or gates fit, and none was named."
    WorkflowConflict "workflow.conflict" Validation FINAL "The scope belongs to another workflow, or was started with another input."
    WorkflowCancelled "workflow.cancelled" Validation FINAL "The scope was cancelled."
    WorkflowCompleted "workflow.completed" Validation FINAL "The scope has completed, and cannot be cancelled."
    WorkflowNotAbandoned "workflow.not-abandoned" Validation FINAL "No runner holds the scope, so there is nothing to reclaim."
    ProgramFailed "workflow.program-failed" Validation FINAL "A workflow's program failed. If it gave an exit code other than 15, wa exits with that."
    GateInvalidAnswer "gate.invalid-answer" Validation FINAL "The input does not fit the gate's schema."
    GateAnswered "gate.answered" Validation FINAL "The gate has its answer; `--reopen` corrects it."
    GateNotAnswered "gate.not-answered" Validation FINAL "The gate has no answer to reopen."
    GateNotWaiting "gate.not-waiting" Validation FINAL "The walk is not at the gate."
    GatePassed "gate.passed" Validation FINAL "The walk has passed the gate, so its answer is final."
    GateBoundArgument "gate.bound-argument" Validation FINAL "The gate fixes that argument of its tool."

    ConfigInvalid "config.invalid" Configuration FINAL "The settings file or a variable is wrong."
    HttpCannotListen "http.cannot-listen" Configuration FINAL "The gateway's address is taken, or is not this machine's."
    SpeechUnavailable "speech.unavailable" Configuration FINAL "The speech engine or its model is not installed."
    StoreDamaged "store.damaged" Configuration FINAL "A store of the profile cannot be read or written."
    StoreTooNew "store.too-new" Configuration FINAL "A newer release wrote the store."
    StoreFull "store.full" Configuration FINAL "The disk is nearly full."

    SessionMissing "session.missing" Authentication FINAL "The profile is not linked."
    PasskeyRequired "session.passkey-required" Authentication FINAL "WhatsApp asked for the account's passkey, and none was given."
    PasskeyRejected "session.passkey-rejected" Authentication FINAL "WhatsApp did not accept the passkey."
    LoggedOut "device.logged-out" Authentication FINAL "WhatsApp or the phone unlinked the device."
    GrantInvalid "grant.invalid" Authentication FINAL "The token or the grant is unknown to the profile, or was revoked."
    GrantExpired "grant.expired" Authentication FINAL "The grant's time is over."

    PermissionDenied "permission.denied" Permission FINAL "The profile's permissions, or the caller's grant, refuse the command."
    ProfileLocked "profile.locked" Permission FINAL "`WA_PROFILE_LOCK` names another profile."
    FileDenied "file.denied" Permission FINAL "The file may not be read or written."
    HttpForeign "http.foreign" Permission FINAL "The request's Host or Origin is not the gateway's."
    Banned "account.banned" Permission FINAL "WhatsApp banned or locked the account; every write is held."
    ReachoutRestricted "account.reachout-restricted" Permission FINAL "WhatsApp bars messages to people who have not written first."

    FileNotFound "file.not-found" NotFound FINAL "There is no such file or folder."
    ChatNotFound "chat.not-found" NotFound FINAL "No chat fits."
    MessageNotFound "message.not-found" NotFound FINAL "The archive holds no such message."
    LabelNotFound "label.not-found" NotFound FINAL "The phone has no such list."
    PictureNotFound "picture.not-found" NotFound FINAL "There is no picture, or its owner hides it from the account."
    NotOnWhatsapp "contact.not-on-whatsapp" NotFound FINAL "The number has no WhatsApp account."
    LinkNotFound "link.not-found" NotFound FINAL "The invite link is wrong, or was reset."
    NoFile "media.none" NotFound FINAL "The message has no file that a linked device can fetch."
    NotOnPhone "media.not-on-phone" NotFound FINAL "Neither WhatsApp nor the phone keeps the file."
    PhoneCannotDecrypt "media.phone-cannot-decrypt" NotFound FINAL "The phone could not read the request for the file."
    OperationNotFound "operation.not-found" NotFound FINAL "The journal holds no such operation."
    GrantNotFound "grant.not-found" NotFound FINAL "There is no such grant."
    WebhookNotFound "webhook.not-found" NotFound FINAL "There is no such webhook."
    RunNotFound "run.not-found" NotFound FINAL "No such run is recorded."
    WorkflowNotFound "workflow.not-found" NotFound FINAL "There is no such scope or workflow."
    GateNotFound "gate.not-found" NotFound FINAL "The workflow has no such gate."
    GateToolNotFound "gate.tool-not-found" NotFound FINAL "No waiting gate offers the tool."

    ConfirmationRequired "confirmation.required" Confirmation FINAL "The permission level is `ask`, and nobody said yes."
    RecipientNotListed "recipient.not-listed" Confirmation FINAL "The chat is not on the recipient list."

    HourlyLimit "limit.hourly" RateLimited RETRY "The hourly limit is used up."
    OutboxFull "limit.outbox" RateLimited RETRY "The outbox, or the caller's share of it, is full."
    DraftLimit "limit.drafts" RateLimited RETRY "The caller has put as many drafts to the owner as it may for now."
    Pace "limit.pace" RateLimited RETRY "The request's turn would come after its deadline."
    SlowDown "account.rate-limited" RateLimited RETRY "WhatsApp asked to slow down; counted writes are held for 15 minutes."

    TimedOut "command.timed-out" Timeout RETRY "The time limit ran out."
    MessageExpired "outbox.expired" Timeout FINAL "The message had not left the outbox when its time ran out."
    HttpSlow "http.slow-request" Timeout RETRY "The request's body did not reach the gateway in time."
    QueueBusy "queue.busy" Timeout RETRY "Other writes held the profile's queue for 5 seconds."
    PhoneSilent "history.phone-timeout" Timeout RETRY "The phone did not answer a request for older messages."
    LinkPhoneSilent "session.phone-timeout" Timeout RETRY "The phone did not finish a link for which the passkey was given."
    StateSilent "settings.phone-timeout" Timeout RETRY "WhatsApp's copy of the account's state is damaged, and the phone did not send its own."
    ReuploadSilent "media.phone-timeout" Timeout RETRY "The phone did not upload an expired file within 20 seconds."

    Unreachable "network.unreachable" Network RETRY "There is no connection to WhatsApp."
    WebhookUnreachable "webhook.unreachable" Network RETRY "The webhook's endpoint gave no answer."

    MessageRejected "message.rejected" Provider FINAL "WhatsApp rejected the message."
    ProviderRefused "provider.refused" Provider FINAL "WhatsApp refused the request."
    WebhookRefused "webhook.refused" Provider FINAL "The webhook's endpoint answered, and not with 2xx."
    MediaHostFailed "media.host-failed" Provider RETRY "WhatsApp's media host answered with an error."
    PhoneFailed "media.phone-failed" Provider FINAL "The phone answered a request for an expired file with an error."
    PhoneUnreadable "media.phone-answer-unreadable" Provider FINAL "The phone's answer about an expired file cannot be read."
    ReuploadFailed "media.retry-failed" Provider FINAL "The phone uploaded the file again, and that copy did not download."

    DaemonUnavailable "daemon.unavailable" Unavailable RETRY "The daemon does not run, and was not or could not be started."
    DaemonOutdated "daemon.outdated" Unavailable FINAL "The running daemon is too old for the request."
    HttpBusy "http.busy" Unavailable RETRY "The gateway has as many connections as it takes."
    DeviceInUse "device.in-use" Unavailable FINAL "Another daemon holds the profile."
    DeviceReplaced "device.replaced" Unavailable FINAL "Another program connected with this device's keys."
    EngineStopped "engine.stopped" Unavailable RETRY "The connection's engine stopped."
    ClientOutdated "client.outdated" Unavailable FINAL "WhatsApp no longer accepts this version."
    KeysMissing "settings.keys-missing" Unavailable RETRY "The phone has not yet sent the keys that this change needs."
    LeaseHeld "workflow.lease-held" Unavailable RETRY "Another runner walks the scope."
    LeaseLost "workflow.lease-lost" Unavailable FINAL "The scope was reclaimed or cancelled while this runner walked it."
    WorkflowAbandoned "workflow.abandoned" Unavailable FINAL "The scope's runner fell silent; `workflows reclaim` frees it."

    InvalidResponse "provider.invalid-response" InvalidResponse FINAL "WhatsApp's answer could not be understood."
    MediaDamaged "media.damaged" InvalidResponse FINAL "The file is not the one that its message describes."

    OutcomeUnknown "outcome.unknown" OutcomeUnknown FINAL "The write left, and no acknowledgement came."
    StoppedMidWrite "engine.stopped-mid-write" OutcomeUnknown FINAL "The daemon stopped during the write."

    Cancelled "command.cancelled" Cancelled FINAL "Ctrl-C, or the caller went away."
}

impl Reason {
    /// A write left, and may have taken effect.
    pub const IN_DOUBT: &[Self] = &[Self::OutcomeUnknown, Self::StoppedMidWrite];

    /// The command can go on once a person agrees.
    pub const AWAITING_CONSENT: &[Self] = &[Self::ConfirmationRequired, Self::RecipientNotListed];

    /// A permission, a list, a limit or a hold said no.
    pub const FROM_GUARDS: &[Self] = &[
        Self::PermissionDenied,
        Self::ProfileLocked,
        Self::GrantInvalid,
        Self::GrantExpired,
        Self::FileDenied,
        Self::Banned,
        Self::ReachoutRestricted,
        Self::ConfirmationRequired,
        Self::RecipientNotListed,
        Self::HourlyLimit,
        Self::OutboxFull,
        Self::DraftLimit,
        Self::Pace,
        Self::SlowDown,
    ];

    /// The cause is on this machine, and may be fixed at any moment.
    pub const FIXABLE_HERE: &[Self] =
        &[Self::ConfigInvalid, Self::StoreDamaged, Self::StoreTooNew, Self::StoreFull];

    pub fn from_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|reason| reason.id() == id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_leads_back_to_its_own_reason() {
        for &reason in Reason::ALL {
            assert_eq!(Reason::from_id(reason.id()), Some(reason));
        }
    }

    #[test]
    fn an_unknown_outcome_is_never_safe_to_retry() {
        let mut unknown = Reason::ALL.iter().filter(|it| it.exit() == Exit::OutcomeUnknown);
        assert!(unknown.all(|reason| !reason.is_safe_to_retry()));
    }
}
