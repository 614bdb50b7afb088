// @ts-check
// The writes that are messages.

import { DOCUMENT, IMAGE, STICKER, VIDEO, VOICE } from '../lib/files.js'
import { ACCOUNT, ALICE, BOB, BOOK_CLUB } from '../lib/sim.js'
import { wa } from '../lib/wa.js'
import { bytes, choice, content, jid, received } from '../lib/whatsmeow.js'
import { baileys, everywhere, file, said, whatsmeow } from './stage.js'

/** @import { Case } from './stage.js' */

const OPUS = 'audio/ogg; codecs=opus'
const PLACE = { degreesLatitude: 52.5, degreesLongitude: 13.25, name: 'Gate' }
const CARD = { displayName: ALICE.name, vcard: `BEGIN:VCARD\nFN:${ALICE.name}\nEND:VCARD` }
const WEEK = 7 * 86_400

/**
 * What differs between a private chat and a group.
 * @param {string} chat
 * @returns {Case[]}
 */
const inChat = chat => [
  {
    command: 'messages send',
    variant: 'text',
    wa: () => [chat, 'Hello'],
    baileys: () => baileys.send(chat, { text: 'Hello' }),
    whatsmeow: () => whatsmeow.send(chat, { conversation: 'Hello' }),
  },
  {
    command: 'messages send',
    variant: 'reply',
    arrange: () => said(BOB, chat),
    wa: ({ id }) => [chat, 'Yes', '--reply-to', id],
    baileys: ({ message }) => baileys.send(chat, { text: 'Yes' }, { quoted: message }),
    whatsmeow: ({ event }) => whatsmeow.sendBuilt(chat, 'reply_message', ['Yes', received(event)]),
  },
  {
    command: 'messages send',
    variant: 'mention',
    wa: () => [chat, '@Bob', '--mention', 'Bob'],
    baileys: () => baileys.send(chat, { text: '@100000000000002', mentions: [BOB.lid] }),
    whatsmeow: () =>
      whatsmeow.call('send_message', [jid(chat), '@100000000000002'], { mentions_are_lids: true }),
  },
  {
    command: 'messages send',
    variant: 'image',
    wa: () => [chat, 'Grey', '--file', file('grey.png', IMAGE)],
    baileys: () => baileys.send(chat, { image: IMAGE, caption: 'Grey' }),
    whatsmeow: () => whatsmeow.sendBuilt(chat, 'image_message', [bytes(IMAGE), 'Grey']),
  },
  {
    command: 'messages edit',
    arrange: () => said(ACCOUNT, chat),
    wa: ({ id }) => [chat, id, 'Later'],
    baileys: ({ key }) => baileys.send(chat, { text: 'Later', edit: key }),
    whatsmeow: ({ id }) =>
      whatsmeow.call('edit_message', [jid(chat), id, content({ conversation: 'Later' })]),
  },
  {
    command: 'messages delete',
    variant: 'for everyone',
    arrange: () => said(ACCOUNT, chat),
    wa: ({ id }) => [chat, id, '--for-everyone'],
    baileys: ({ key }) => baileys.send(chat, { delete: key }),
    whatsmeow: ({ id }) => whatsmeow.call('revoke_message', [jid(chat), jid(ACCOUNT.pn), id]),
  },
  {
    command: 'messages pin',
    arrange: () => said(BOB, chat),
    wa: ({ id }) => [chat, id],
    baileys: ({ key }) => baileys.send(chat, { pin: key, type: 1, time: 604_800 }),
    whatsmeow: ({ id }) => whatsmeow.call('pin_message', [jid(chat), jid(BOB.lid), id, WEEK]),
  },
  ...['👍', ''].map(
    emoji =>
      /** @type {Case} */ ({
        command: emoji ? 'reactions add' : 'reactions remove',
        arrange: () => said(BOB, chat),
        wa: ({ id }) => (emoji ? [chat, id, emoji] : [chat, id]),
        baileys: ({ key }) => baileys.send(chat, { react: { key, text: emoji } }),
        whatsmeow: ({ id }) =>
          whatsmeow.sendBuilt(chat, 'reaction', [jid(chat), jid(BOB.lid), id, emoji]),
      }),
  ),
  {
    command: 'polls create',
    wa: () => [chat, 'When?', 'Now', 'Later'],
    baileys: () =>
      baileys.send(chat, { poll: { name: 'When?', values: ['Now', 'Later'], selectableCount: 1 } }),
    whatsmeow: () =>
      whatsmeow.sendBuilt(chat, 'poll_vote_creation', [
        'When?',
        ['Now', 'Later'],
        choice('VoteType', 'SINGLE'),
      ]),
  },
  {
    command: 'polls vote',
    arrange: async () =>
      everywhere(
        chat,
        (await wa('polls', 'create', chat, 'When?', 'Now', 'Later')).item.message.id,
      ),
    wa: ({ id }) => [chat, id, 'Now'],
    whatsmeow: ({ event }) => whatsmeow.vote(chat, event, 'Now'),
  },
]

/** @type {(place: string, cases: Case[]) => Case[]} */
const placed = (place, cases) =>
  cases.map(it => ({ ...it, variant: [it.variant, place].filter(Boolean).join(' ') }))

/** @type {Case[]} */
export const MESSAGES = [
  ...placed('in private', inChat(BOB.lid)),
  ...placed('in a group', inChat(BOOK_CLUB)),
  {
    command: 'messages send',
    variant: 'video',
    wa: () => [BOB.lid, '--file', file('grey.mp4', VIDEO)],
    baileys: () => baileys.send(BOB.lid, { video: VIDEO, jpegThumbnail: '' }),
    whatsmeow: () => whatsmeow.sendFile(BOB.lid, 'video', VIDEO, { mimetype: 'video/mp4' }),
  },
  ...[false, true].map(
    ptt =>
      /** @type {Case} */ ({
        command: 'messages send',
        variant: ptt ? 'voice note' : 'audio',
        wa: () => [BOB.lid, '--file', file('note.ogg', VOICE), ...(ptt ? ['--voice'] : [])],
        baileys: () => baileys.send(BOB.lid, { audio: VOICE, ptt }),
        whatsmeow: () => whatsmeow.sendFile(BOB.lid, 'audio', VOICE, { mimetype: OPUS, PTT: ptt }),
      }),
  ),
  {
    command: 'messages send',
    variant: 'document',
    wa: () => [BOB.lid, '--file', file('a.pdf', DOCUMENT)],
    baileys: () =>
      baileys.send(BOB.lid, { document: DOCUMENT, mimetype: 'application/pdf', fileName: 'a.pdf' }),
    whatsmeow: () =>
      whatsmeow.sendBuilt(BOB.lid, 'document_message', [bytes(DOCUMENT)], { filename: 'a.pdf' }),
  },
  {
    command: 'messages send',
    variant: 'sticker',
    wa: () => [BOB.lid, '--file', file('grey.webp', STICKER), '--sticker'],
    baileys: () => baileys.send(BOB.lid, { sticker: STICKER }),
    whatsmeow: () => whatsmeow.sendFile(BOB.lid, 'sticker', STICKER, { mimetype: 'image/webp' }),
  },
  {
    command: 'messages send',
    variant: 'location',
    wa: () => [BOB.lid, 'Gate', '--location', '52.5,13.25'],
    baileys: () => baileys.send(BOB.lid, { location: PLACE }),
    whatsmeow: () => whatsmeow.send(BOB.lid, { locationMessage: PLACE }),
  },
  {
    command: 'messages send',
    variant: 'contact',
    wa: () => [BOB.lid, '--contact', ALICE.lid],
    baileys: () => baileys.send(BOB.lid, { contacts: { contacts: [CARD] } }),
    whatsmeow: () => whatsmeow.call('send_contact', [jid(BOB.lid), ALICE.name, ALICE.number]),
  },
  {
    command: 'messages delete',
    variant: 'as an admin',
    arrange: () => said(BOB, BOOK_CLUB),
    wa: ({ id }) => [BOOK_CLUB, id, '--for-everyone'],
    baileys: ({ key }) => baileys.send(BOOK_CLUB, { delete: key }),
    whatsmeow: ({ id }) => whatsmeow.call('revoke_message', [jid(BOOK_CLUB), jid(BOB.lid), id]),
  },
  {
    command: 'messages unpin',
    arrange: () => said(BOB, BOB.lid),
    wa: ({ id }) => [BOB.lid, id],
    baileys: ({ key }) => baileys.send(BOB.lid, { pin: key, type: 2 }),
  },
  {
    command: 'messages forward',
    arrange: () => said(ALICE, ALICE.lid),
    wa: ({ id }) => [ALICE.lid, id, '--to', BOB.lid],
    baileys: ({ message }) => baileys.send(BOB.lid, { forward: message }),
  },
  {
    command: 'chats update',
    variant: 'timer in private',
    wa: () => [ALICE.lid, '--disappearing', '7d'],
    baileys: () => baileys.send(ALICE.lid, { disappearingMessagesInChat: WEEK }),
    whatsmeow: () => whatsmeow.call('set_disappearing_timer', [jid(ALICE.lid), WEEK * 1e9]),
  },
  {
    command: 'messages send',
    variant: 'with a timer',
    arrange: () => wa('chats', 'update', ALICE.lid, '--disappearing', '7d'),
    wa: () => [ALICE.lid, 'Hello'],
    baileys: () => baileys.send(ALICE.lid, { text: 'Hello' }, { ephemeralExpiration: WEEK }),
  },
  {
    command: 'statuses post',
    wa: () => ['Hello', '--to', BOB.lid],
    baileys: () =>
      baileys.send('status@broadcast', { text: 'Hello' }, { statusJidList: [BOB.lid] }),
    whatsmeow: () => whatsmeow.send('status@broadcast', { conversation: 'Hello' }),
  },
]
