// @ts-check
// The writes to the account and to the state of its chats. Of the app-state changes, neonize
// passes on only whatsmeow's change of name.

import assert from 'node:assert/strict'
import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'

import { scratch } from '../lib/peer.js'
import { ACCOUNT, ALICE, BOB, BOOK_CLUB, control, waitFor } from '../lib/sim.js'
import { choice, jid } from '../lib/whatsmeow.js'
import { attached, group, said, socket, whatsmeow } from './stage.js'

/** @import { ChatModification } from 'baileys' */
/** @import { Case } from './stage.js' */

/** @type {(message: import('baileys').WAMessage) => any} */
const upTo = ({ key, messageTimestamp }) => [{ key, messageTimestamp }]

/**
 * A change to Bob's chat, or to its newest message.
 * @param {string} command
 * @param {(it: any) => ChatModification} change
 * @param {(it: any) => string[]} words
 * @returns {Case}
 */
const patch = (command, change, words = () => []) => ({
  command,
  arrange: () => said(BOB, BOB.lid),
  wa: it => [BOB.lid, ...words(it)],
  baileys: it => socket.chatModify(change(it), BOB.lid),
})

/**
 * Each client gets a chat of its own, since one's change would take the next one's message away.
 * @param {string} command
 * @param {(lastMessages: any) => ChatModification} change
 * @returns {Case}
 */
const removal = (command, change) => ({
  command,
  arrange: async () => said(BOB, (await group(ACCOUNT, [BOB])).id),
  wa: ({ key }) => [key.remoteJid],
  baileys: ({ key, message }) => socket.chatModify(change(upTo(message)), key.remoteJid),
})

/** @type {(variant: string, words: string[], presence: import('baileys').WAPresence, state: string, media: string) => Case} */
const typing = (variant, words, presence, state, media) => ({
  command: 'chats typing',
  variant,
  wa: () => [BOB.lid, ...words],
  baileys: () => socket.sendPresenceUpdate(presence, BOB.lid),
  whatsmeow: () =>
    whatsmeow.call('send_chat_presence', [
      jid(BOB.lid),
      choice('ChatPresence', `CHAT_PRESENCE_${state}`),
      choice('ChatPresenceMedia', `CHAT_PRESENCE_MEDIA_${media}`),
    ]),
})

/** @type {Case[]} */
export const CHATS = [
  ...[BOB.lid, BOOK_CLUB].map(
    chat =>
      /** @type {Case} */ ({
        command: 'chats mark-read',
        variant: chat === BOOK_CLUB ? 'receipt in a group' : 'receipt in private',
        arrange: () => said(BOB, chat),
        wa: () => [chat],
        baileys: ({ key }) => socket.readMessages([key]),
        whatsmeow: ({ id }) =>
          whatsmeow.call('mark_read', [id], {
            chat: jid(chat),
            sender: jid(BOB.lid),
            receipt: choice('ReceiptType', 'READ'),
          }),
      }),
  ),
  patch('chats mark-read', ({ message }) => ({ markRead: true, lastMessages: upTo(message) })),
  patch('chats mark-unread', ({ message }) => ({ markRead: false, lastMessages: upTo(message) })),
  patch(
    'chats mute',
    () => ({ mute: Date.now() + 3_600_000 }),
    () => ['--for', '1h'],
  ),
  patch('chats unmute', () => ({ mute: null })),
  patch('chats pin', () => ({ pin: true })),
  patch('chats unpin', () => ({ pin: false })),
  patch('chats archive', ({ message }) => ({ archive: true, lastMessages: upTo(message) })),
  patch('chats unarchive', ({ message }) => ({ archive: false, lastMessages: upTo(message) })),
  patch(
    'messages star',
    ({ key }) => ({ star: { messages: [key], star: true } }),
    ({ id }) => [id],
  ),
  patch(
    'messages unstar',
    ({ key }) => ({ star: { messages: [key], star: false } }),
    ({ id }) => [id],
  ),
  patch(
    'messages delete',
    ({ key, message }) => ({
      deleteForMe: { key, deleteMedia: false, timestamp: message.messageTimestamp },
    }),
    ({ id }) => [id],
  ),
  {
    command: 'messages download',
    variant: 'of an expired file',
    arrange: async () => {
      const message = await attached()
      await control('ExpireFiles')
      return message
    },
    wa: ({ id }) => [BOB.lid, id, '--output-dir', mkdtempSync(join(scratch, 'download-'))],
    baileys: ({ message }) => socket.updateMediaMessage(message),
  },
  typing('text', [], 'composing', 'COMPOSING', 'TEXT'),
  typing('voice', ['--recording'], 'recording', 'COMPOSING', 'AUDIO'),
  typing('stop', ['--stop'], 'paused', 'PAUSED', 'TEXT'),
  ...[true, false].map(
    blocks =>
      /** @type {Case} */ ({
        command: blocks ? 'contacts block' : 'contacts unblock',
        wa: () => [ALICE.lid],
        baileys: () => socket.updateBlockStatus(ALICE.lid, blocks ? 'block' : 'unblock'),
        whatsmeow: () =>
          whatsmeow.call('update_blocklist', [
            jid(ALICE.lid),
            choice('BlocklistAction', blocks ? 'BLOCK' : 'UNBLOCK'),
          ]),
      }),
  ),
  {
    command: 'account update',
    variant: 'name',
    wa: () => ['--name', 'Robin'],
    baileys: () => socket.updateProfileName('Robin'),
    whatsmeow: async () => {
      // It builds a wrong patch while it is still taking in that of Baileys.
      await waitFor('the name', async () => (await whatsmeow.call('get_me')).PushName === 'Robin')
      await whatsmeow.call('set_profile_name', ['Robin'])
    },
  },
  {
    // Baileys sends an older request, which whatsmeow has given up.
    command: 'account update',
    variant: 'about',
    wa: () => ['--about', 'Reading'],
    whatsmeow: () => whatsmeow.call('set_status_message', ['Reading']),
  },
  {
    command: 'account privacy set',
    wa: () => ['photo', 'contacts'],
    baileys: () => socket.updateProfilePicturePrivacy('contacts'),
    whatsmeow: () =>
      whatsmeow
        .call('set_privacy_setting', [
          choice('PrivacySettingType', 'PROFILE'),
          choice('PrivacySetting', 'CONTACTS'),
        ])
        // neonize 0.5.2 takes the new settings for an error's text.
        .catch(error => assert.match(error.message, /SetPrivacySettingError/)),
  },
  removal('chats clear', lastMessages => ({ clear: true, lastMessages })),
  removal('chats delete', lastMessages => ({ delete: true, lastMessages })),
]

/** @type {Case} */
export const LOGOUT = {
  command: 'session end',
  wa: () => [],
  baileys: () => socket.logout(),
  whatsmeow: () => whatsmeow.call('logout'),
}
