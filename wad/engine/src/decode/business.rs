//! Businesses' templates, lists and buttons, and people's answers to them.

use wa_proto::v1::MessageKind;
use wad_archive::records::{Content, File};
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::hydrated_template_button::HydratedButton;
use whatsapp_rust::waproto::whatsapp::message::template_message::{
    Format, HydratedFourRowTemplate, hydrated_four_row_template,
};
use whatsapp_rust::waproto::whatsapp::message::{
    ButtonsMessage, InteractiveMessage, ListMessage, buttons_message, buttons_response_message,
    interactive_message,
};

use super::buttons::{Button, Effect};
use super::files::Attached;

/// What all the forms of a business's message come down to.
#[derive(Default)]
struct Card<'a> {
    header_file: Option<Attached<'a>>,
    lines: Vec<Option<&'a String>>,
    buttons: Vec<Button>,
}

pub fn content(message: &wa::Message) -> Option<Content> {
    let Some(Card { header_file, lines, buttons }) = card(message) else { return answer(message) };
    let lines =
        header_file.and_then(Attached::caption).into_iter().chain(lines.into_iter().flatten());
    let lines: Vec<_> = lines.map(String::as_str).filter(|line| !line.is_empty()).collect();
    let file = header_file.map(|it| Box::new(File { kind: Some(it.kind().into()), ..it.file() }));
    Some(Content {
        text: Some(lines.join("\n")),
        file,
        buttons: buttons.into_iter().map(Button::stored).collect(),
        ..Content::of(MessageKind::Business)
    })
}

pub fn buttons(message: &wa::Message) -> Vec<Button> {
    card(message).map(|card| card.buttons).unwrap_or_default()
}

/// A ticket, an invoice or a picture above the text.
pub fn header_file(message: &wa::Message) -> Option<Attached<'_>> {
    card(message)?.header_file
}

fn card(message: &wa::Message) -> Option<Card<'_>> {
    let template = message.template_message.as_option();
    if let Some(it) = template.or(message.highly_structured_message.hydrated_hsm.as_option()) {
        return match (&it.format, it.hydrated_template.as_option()) {
            (_, Some(template)) => Some(four_rows(template)),
            (Some(Format::HydratedFourRowTemplate(template)), _) => Some(four_rows(template)),
            (Some(Format::InteractiveMessageTemplate(template)), _) => Some(interactive(template)),
            _ => None,
        };
    }
    if let Some(it) = message.rich_response_message.as_option() {
        let lines = it.submessages.iter().map(|part| part.message_text.as_ref());
        return Some(Card { lines: lines.collect(), ..Card::default() });
    }
    let card = message.buttons_message.as_option().map(with_buttons);
    card.or_else(|| message.list_message.as_option().map(list))
        .or_else(|| message.interactive_message.as_option().map(interactive))
}

fn with_buttons(message: &ButtonsMessage) -> Card<'_> {
    use buttons_message::Header;
    let (title, header_file) = match &message.header {
        Some(Header::Text(text)) => (Some(text), None),
        Some(Header::DocumentMessage(it)) => (None, Some(Attached::Document(it))),
        Some(Header::ImageMessage(it)) => (None, Some(Attached::Image(it))),
        Some(Header::VideoMessage(it)) => (None, Some(Attached::Video(it))),
        Some(Header::LocationMessage(_)) | None => (None, None),
    };
    let buttons = message.buttons.iter().map(|it| {
        let effect = if it.native_flow_info.is_set() { Effect::Local } else { Effect::Plain };
        Button::new(it.button_text.display_text.as_deref(), it.button_id.as_deref(), effect)
    });
    let lines = vec![title, message.content_text.as_ref(), message.footer_text.as_ref()];
    Card { header_file, lines, buttons: kept(buttons) }
}

fn list(message: &ListMessage) -> Card<'_> {
    let rows = message.sections.iter().flat_map(|section| &section.rows);
    let buttons = rows.map(|row| {
        let effect = Effect::ListRow { description: row.description.clone() };
        Button::new(row.title.as_deref(), row.row_id.as_deref(), effect)
    });
    let lines =
        vec![message.title.as_ref(), message.description.as_ref(), message.footer_text.as_ref()];
    Card { header_file: None, lines, buttons: kept(buttons) }
}

fn four_rows(template: &HydratedFourRowTemplate) -> Card<'_> {
    use hydrated_four_row_template::Title;
    let (title, header_file) = match &template.title {
        Some(Title::HydratedTitleText(text)) => (Some(text), None),
        Some(Title::DocumentMessage(it)) => (None, Some(Attached::Document(it))),
        Some(Title::ImageMessage(it)) => (None, Some(Attached::Image(it))),
        Some(Title::VideoMessage(it)) => (None, Some(Attached::Video(it))),
        Some(Title::LocationMessage(_)) | None => (None, None),
    };
    let buttons = (0..).zip(&template.hydrated_buttons).map(|(place, button)| {
        let (text, value, effect) = match button.hydrated_button.as_ref()? {
            HydratedButton::QuickReplyButton(it) => (
                &it.display_text,
                &it.id,
                Effect::Template { index: button.index.unwrap_or(place) },
            ),
            HydratedButton::UrlButton(it) => (&it.display_text, &it.url, Effect::Local),
            HydratedButton::CallButton(it) => (&it.display_text, &it.phone_number, Effect::Local),
        };
        Button::new(text.as_deref(), value.as_deref(), effect)
    });
    let lines = vec![
        title,
        template.hydrated_content_text.as_ref(),
        template.hydrated_footer_text.as_ref(),
    ];
    Card { header_file, lines, buttons: kept(buttons) }
}

fn interactive(message: &InteractiveMessage) -> Card<'_> {
    use interactive_message::header::Media;
    let header = &message.header;
    let header_file = match &header.media {
        Some(Media::DocumentMessage(it)) => Some(Attached::Document(it)),
        Some(Media::ImageMessage(it)) => Some(Attached::Image(it)),
        Some(Media::VideoMessage(it)) => Some(Attached::Video(it)),
        _ => None,
    };
    let buttons = match &message.interactive_message {
        Some(interactive_message::InteractiveMessage::NativeFlowMessage(flow)) => {
            flow.buttons.as_slice()
        }
        _ => &[],
    };
    let buttons = (0..).zip(buttons).flat_map(|(index, button)| Button::of_flow(index, button));
    let lines = vec![
        header.title.as_ref(),
        header.subtitle.as_ref(),
        message.body.text.as_ref(),
        message.footer.text.as_ref(),
    ];
    Card { header_file, lines, buttons: kept(buttons) }
}

/// A pressed button reads as its label.
fn answer(message: &wa::Message) -> Option<Content> {
    let pressed = message.buttons_response_message.response.as_ref();
    let text = pressed
        .map(|buttons_response_message::Response::SelectedDisplayText(text)| text)
        .or(message.list_response_message.title.as_ref())
        .or(message.template_button_reply_message.selected_display_text.as_ref())
        .or(message.interactive_response_message.body.text.as_ref())?;
    Some(Content { text: Some(text.clone()), ..Content::of(MessageKind::Text) })
}

fn kept(buttons: impl Iterator<Item = Option<Button>>) -> Vec<Button> {
    buttons.take(Content::MAX_PARTS).flatten().collect()
}
