//! Paints the screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear, Padding, Paragraph};
use ratatui_image::sliced::SlicedImage;
use ratatui_textarea::TextArea;
use wa_proto::v1::{Chat, ChatKind, Connection};

use super::app::{App, Focus};
use super::blocks::{self, Key};
use super::dialog::{Dialog, Picker};
use super::sending::State;
use super::typed::Purpose;
use crate::views::messages::MARGIN;
use crate::views::phrases::snippet;
use crate::views::{Screen, harmless, one_line, refuses_colour, truncate, width, wrap};

/// Below this, one pane shows at a time.
const TWO_PANES: u16 = 60;
const MAX_TEXT_BOX_ROWS: usize = 6;
const MAX_DIALOG_COLUMNS: u16 = 72;
/// Marks what is selected, also where there is no colour.
const BAR: &str = "▌";

pub fn screen(frame: &mut Frame<'_>, app: &mut App) {
    let notice = notice(app, frame.area().width);
    let [panes, below, keys] = Layout::vertical([
        Constraint::Fill(1),
        Constraint::Length(notice.len() as u16),
        Constraint::Length(1),
    ])
    .areas(frame.area());
    let side = match (panes.width >= TWO_PANES, app.focus) {
        (true, _) => (panes.width * 3 / 10).min(36),
        (false, Focus::Chats) => panes.width,
        (false, _) => 0,
    };
    let [left, right] =
        Layout::horizontal([Constraint::Length(side), Constraint::Fill(1)]).areas(panes);
    chats(frame, app, left);
    open_chat(frame, app, right);
    frame.render_widget(Paragraph::new(notice), below);
    frame.render_widget(hints(app, keys.width), keys);
    if let Some(dialog) = &mut app.dialog {
        overlay(frame, dialog, panes);
    }
    if refuses_colour() {
        for cell in &mut frame.buffer_mut().content {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
    }
}

/// What just happened, or else what is wrong with the link.
fn notice(app: &App, columns: u16) -> Vec<Line<'static>> {
    let (text, is_problem) = match (&app.notice, &app.account) {
        (Some(notice), _) if !notice.text.is_empty() => (notice.text.as_str(), notice.is_problem),
        _ if let Some(offer) = &app.offer => (offer.text.as_str(), true),
        (_, None) => ("The daemon has stopped, so nothing new is shown. Sending starts it.", true),
        (_, Some(account)) => (account.problem(), true),
    };
    let style = if is_problem { Style::new().red().bold() } else { Style::new().bold() };
    let lines = wrap(&one_line(text), usize::from(columns).max(2)).into_iter();
    lines.filter(|line| !line.is_empty()).take(4).map(|line| Line::styled(line, style)).collect()
}

fn hints(app: &App, columns: u16) -> Line<'static> {
    let mut line = Line::default();
    for (key, does) in app.hints() {
        if line.width() + width(&key) + 1 + width(does) <= columns.into() {
            line.extend([key.bold(), format!(" {does}  ").dim()]);
        }
    }
    line
}

/// `left` is cut to make room for `right`.
fn ends(left: Span<'static>, right: Span<'static>, columns: u16) -> Line<'static> {
    let room = usize::from(columns).saturating_sub(right.width() + usize::from(right.width() > 0));
    let text = truncate(&one_line(&left.content), room);
    let gap = usize::from(columns).saturating_sub(width(&text) + right.width());
    Line::from(vec![left.content(text), " ".repeat(gap).into(), right])
}

fn chats(frame: &mut Frame<'_>, app: &App, area: Rect) {
    let border = Block::new().borders(Borders::RIGHT).border_style(Style::new().dim());
    let inner = border.inner(area);
    frame.render_widget(border, area);
    let columns = inner.width.saturating_sub(2);
    let link = match app.connection() {
        Some(Connection::Connected) => "● online".green(),
        Some(Connection::Unspecified) => "".into(),
        Some(Connection::Connecting | Connection::Linking) => "○ connecting".red(),
        Some(Connection::Unlinked) => "○ not linked".red(),
        Some(Connection::Offline | Connection::Stopped) | None => "○ offline".red(),
    };
    let mut lines =
        vec![led_by(" ".into(), ends(app.link.profile().to_owned().bold(), link, columns))];
    lines.push(match app.waiting.count() {
        0 => Line::default(),
        count => format!(" {count} waiting for you: ^T").magenta().bold().into(),
    });
    let fitting = usize::from(inner.height.saturating_sub(2) / 2).max(1);
    let current = app.chat_index();
    let first = current
        .unwrap_or(0)
        .saturating_sub(fitting / 2)
        .min(app.chats.len().saturating_sub(fitting));
    let screen = Screen::recording(0);
    for (index, chat) in app.chats.iter().enumerate().skip(first).take(fitting) {
        let is_current = Some(index) == current;
        let bar = if is_current { BAR.green() } else { " ".into() };
        let style = if is_current && app.focus == Focus::Chats {
            Style::new().reversed()
        } else {
            Style::new()
        };
        lines.extend(chat_lines(app, chat, &screen, columns).map(|line| {
            let spans = line.spans.into_iter().map(|span| span.patch_style(style));
            led_by(bar.clone(), spans.collect())
        }));
    }
    if app.chats.is_empty() {
        lines.push(" No chats yet.".dim().into());
    }
    frame.render_widget(Paragraph::new(lines), inner);
}

fn led_by(lead: Span<'static>, mut line: Line<'static>) -> Line<'static> {
    line.spans.insert(0, lead);
    line
}

fn chat_lines(app: &App, chat: &Chat, screen: &Screen, columns: u16) -> [Line<'static>; 2] {
    let is_troubled = app.attempts.iter().any(|attempt| {
        attempt.typed.chat == chat.id && matches!(attempt.state, State::Unknown | State::Refused(_))
    });
    let unread = match chat.unread_count {
        _ if is_troubled => "✗".red().bold(),
        0 if chat.marked_unread => "•".green().bold(),
        0 => "".into(),
        count if chat.muted => count.to_string().dim(),
        count => count.to_string().green().bold(),
    };
    let title =
        if unread.width() > 0 { chat.title.clone().bold() } else { chat.title.clone().into() };
    let when = chat.last_message_at.map(|time| screen.when(time.timestamp())).unwrap_or_default();
    // Of an earlier day, only the date.
    let when = when.rsplit_once(' ').map_or(when.as_str(), |(date, _)| date).to_owned();
    let typed = app
        .kept
        .get(&chat.id)
        .filter(|typed| !typed.is_empty() && !app.conversation.is_of(&chat.id));
    let last = match (typed, &chat.last_message) {
        (Some(typed), _) => format!("✎ {}", typed.text),
        (None, Some(last)) => snippet(last, chat.kind() == ChatKind::Group),
        (None, None) => String::new(),
    };
    [ends(title, when.dim(), columns), ends(last.dim(), unread, columns)]
}

fn open_chat(frame: &mut Frame<'_>, app: &mut App, area: Rect) {
    if !app.conversation.is_open() || area.is_empty() {
        return;
    }
    let notes = text_box_notes(app, area.width);
    let columns = usize::from(area.width.saturating_sub(3)).max(2);
    let rows =
        wrap(&app.composer.text(), columns).len().max(app.composer.area.screen_cursor().row + 1);
    let [head, pane, rule, above, text_box] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
        Constraint::Length(notes.len() as u16),
        Constraint::Length(rows.min(MAX_TEXT_BOX_ROWS) as u16),
    ])
    .areas(area);
    let chat = &app.conversation.chat;
    let about = match (chat.member_count, &chat.phone) {
        (Some(count), _) => format!("{count} members"),
        (None, Some(phone)) => format!("+{}", one_line(phone)),
        (None, None) => String::new(),
    };
    let title = ends(chat.title.clone().bold(), about.dim(), head.width.saturating_sub(2));
    frame.render_widget(led_by(" ".into(), title), head);
    messages(frame, app, pane);
    frame.render_widget(Line::from("─".repeat(rule.width.into()).dim()), rule);
    frame.render_widget(Paragraph::new(notes), above);
    let is_focused = app.focus == Focus::TextBox && app.dialog.is_none();
    input(frame, &app.composer.area, text_box, is_focused);
}

fn text_box_notes(app: &App, columns: u16) -> Vec<Line<'static>> {
    let purpose = match &app.composer.purpose {
        Purpose::New => None,
        Purpose::Reply { quote, .. } => Some(format!("↪ {quote}")),
        Purpose::Edit { .. } => Some("✎ Editing your message".to_owned()),
    };
    let names = app.composer.files.iter().filter_map(|file| file.file_name()?.to_str());
    let files = Some(names.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
    let notes = purpose.into_iter().chain(files.map(|names| format!("+ {names}")));
    notes
        .map(|note| {
            format!(" {}", truncate(&one_line(&note), columns.saturating_sub(1).into()))
                .cyan()
                .into()
        })
        .collect()
}

fn input(frame: &mut Frame<'_>, text: &TextArea<'_>, area: Rect, is_focused: bool) {
    let [prompt, area] =
        Layout::horizontal([Constraint::Length(3), Constraint::Fill(1)]).areas(area);
    frame.render_widget(if is_focused { " > ".green().bold() } else { " > ".dim() }, prompt);
    if area.is_empty() {
        return;
    }
    frame.render_widget(text, area);
    if is_focused {
        let cursor = text.screen_cursor();
        let (top, left) = text.scroll_offset();
        let x = (cursor.col as u16).saturating_sub(left).min(area.width - 1);
        let y = (cursor.row as u16).saturating_sub(top).min(area.height - 1);
        frame.set_cursor_position(Position::new(area.x + x, area.y + y));
    }
}

fn messages(frame: &mut Frame<'_>, app: &mut App, pane: Rect) {
    let [gutter, area, _] =
        Layout::horizontal([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)])
            .areas(pane);
    let columns = area.width.into();
    let conversation = &mut app.conversation;
    let stored = match conversation.laid_out.take() {
        Some((width, blocks)) if width == area.width => blocks,
        _ => blocks::of_messages(&conversation.messages, columns, &app.pictures),
    };
    let mut unsent = Vec::new();
    if conversation.reaches_end() {
        let entries = app.waiting.outbox.iter().filter(|it| conversation.is_of(&it.chat_id));
        let entries = entries.filter(|entry| conversation.message(&entry.message_id).is_none());
        unsent.extend(entries.map(|entry| blocks::of_outbox(entry, columns)));
        let attempts = app.attempts.iter().filter(|it| conversation.is_of(&it.typed.chat));
        unsent.extend(attempts.map(|attempt| blocks::of_attempt(attempt, columns)));
    }
    let all: Vec<_> = stored.iter().chain(&unsent).collect();
    let mut row = conversation.place(&all, area.height);
    let visible = 0..area.height as isize;
    for block in all {
        let is_selected = Some(&block.key) == conversation.selected.as_ref();
        for (row, line) in (row..).zip(&block.lines).filter(|(row, _)| visible.contains(row)) {
            let y = area.y + row as u16;
            frame.render_widget(line, Rect { y, height: 1, ..area });
            if is_selected {
                frame.render_widget(BAR.green(), Rect { y, height: 1, ..gutter });
            }
        }
        let is_in_view = row < visible.end && row + block.height() > 0;
        // A terminal's own pictures would lie over a dialog.
        if let (Some(line), Key::Message(id)) = (block.picture, &block.key)
            && is_in_view
            && app.dialog.is_none()
            && let Some(picture) = app.pictures.in_view(id)
            && let Ok(y) = i16::try_from(row + line.cast_signed())
        {
            frame.render_widget(SlicedImage::new(picture, (MARGIN.len() as i16, y).into()), area);
        }
        row += block.height();
    }
    conversation.laid_out = Some((area.width, stored));
    if app.focus == Focus::Messages && conversation.has_lost_selection() {
        app.go_to_end();
    }
}

fn overlay(frame: &mut Frame<'_>, dialog: &mut Dialog, over: Rect) {
    let columns = over.width.min(MAX_DIALOG_COLUMNS);
    let wrapped = |text: &str| wrap(&harmless(text), usize::from(columns.saturating_sub(4)).max(2));
    let mut open = |title: &str, rows: usize| {
        let height = rows.saturating_add(2).min(over.height.into()) as u16;
        let area = over.centered(Constraint::Length(columns), Constraint::Length(height));
        let border =
            Block::bordered().title(title.to_owned().bold()).padding(Padding::horizontal(1));
        // With a wide character cut in half at its edge, the border would shift.
        frame.render_widget(Clear, area.outer(Margin::new(1, 0)).intersection(over));
        let inner = border.inner(area);
        frame.render_widget(border, area);
        inner
    };
    match dialog {
        Dialog::Picker(picker) => {
            let area = open(&format!(" {} ", picker.title), 16);
            list(frame, picker, area);
        }
        Dialog::Question { text, choices, scroll } => {
            let lines = wrapped(text);
            let has_more = lines.len() + 4 > over.height.into();
            let area = open(if has_more { " ↑↓ shows the rest " } else { "" }, lines.len() + 2);
            let [body, keys] =
                Layout::vertical([Constraint::Fill(1), Constraint::Length(2)]).areas(area);
            *scroll = (*scroll).min(lines.len().saturating_sub(body.height.into()));
            let shown: Vec<_> =
                lines.into_iter().skip(*scroll).take(body.height.into()).map(Line::from).collect();
            frame.render_widget(Paragraph::new(shown), body);
            let answers = choices
                .iter()
                .flat_map(|it| [it.key.to_string().bold(), format!(" {}   ", it.label).into()]);
            let answers: Line<'_> = answers.chain(["Esc".bold(), " back".into()]).collect();
            frame.render_widget(Paragraph::new(vec![Line::default(), answers]), keys);
        }
        Dialog::Prompt(prompt) => {
            let lines: Vec<_> = wrapped(&prompt.text).into_iter().map(Line::from).collect();
            let area = open("", lines.len() + 1);
            let [body, line] =
                Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
            frame.render_widget(Paragraph::new(lines), body);
            input(frame, &prompt.input, line, true);
        }
    }
}

fn list(frame: &mut Frame<'_>, picker: &Picker, area: Rect) {
    let [line, area] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
    input(frame, &picker.input, line, true);
    let first = (picker.index + 1).saturating_sub(area.height.into());
    let mut lines = Vec::new();
    for (index, entry) in picker.fitting().enumerate().skip(first).take(area.height.into()) {
        lines.push(if index == picker.index {
            led_by(BAR.green(), entry.label.clone().reversed())
        } else {
            led_by(" ".into(), entry.label.clone())
        });
    }
    if lines.is_empty() && !picker.is_loading {
        let remark = if picker.remark.is_empty() { "Nothing fits." } else { &picker.remark };
        lines.extend(
            wrap(&one_line(remark), usize::from(area.width).max(2))
                .into_iter()
                .map(|it| it.dim().into()),
        );
    }
    frame.render_widget(Paragraph::new(lines), area);
}
