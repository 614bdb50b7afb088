// @ts-check
// Albums, previews, buttons, pictures, lists, communities, and a channel's files and muting.

import { proto as messages } from 'baileys'

import { IMAGE, JPEG } from '../lib/files.js'
import { ACCOUNT, ALICE, BOB, BOOK_CLUB, control, waitFor } from '../lib/sim.js'
import { wa } from '../lib/wa.js'
import { bytes, choice, jid, proto } from '../lib/whatsmeow.js'
import { baileys, channel, everywhere, file, group, socket, whatsmeow } from './stage.js'

/** @import { Case } from './stage.js' */

const STATUS = 'status@broadcast'
const PAGE = '<title>Menu</title><meta name="description" content="Fish and chips">'

/**
 * A press of "Yes" on a message of Bob's.
 * @param {string} variant
 * @param {import('baileys').proto.IMessage} offer
 * @param {import('baileys').AnyMessageContent} answer
 * @param {object} fields The same answer for whatsmeow, which has no builder.
 * @returns {Case}
 */
const press = (variant, offer, answer, fields) => ({
  command: 'messages press',
  variant,
  arrange: async () => {
    const message = Buffer.from(messages.Message.encode(offer).finish()).toString('base64')
    return everywhere(BOB.lid, (await control({ Post: { from: BOB.number, message } }))[0])
  },
  wa: ({ id }) => [BOB.lid, id, 'Yes'],
  baileys: ({ message }) => baileys.send(BOB.lid, answer, { quoted: message }),
  whatsmeow: ({ id }) => {
    const contextInfo = { stanzaID: id, participant: BOB.lid }
    const [[kind, content]] = Object.entries(fields)
    return whatsmeow.send(BOB.lid, { [kind]: { ...content, contextInfo } })
  },
})

async function list() {
  await socket.addLabel(BOB.lid, { id: '7', name: 'Family', color: 1, deleted: false })
  await waitFor('the list', async () => (await wa('labels', 'list')).items.length > 0)
}

async function communityAndGroup() {
  const parent = (await wa('communities', 'create', 'Street')).item.chat.id
  return { parent, child: (await group(ACCOUNT, [BOB])).id }
}

/** @param {import('../lib/sim.js').Person} owner */
async function followed(owner) {
  const { id, link } = await channel(owner)
  await wa('channels', 'follow', link)
  return id
}

/** @type {Case[]} */
export const EXTRAS = [
  {
    command: 'messages send',
    variant: 'album',
    wa: () => [BOB.lid, '--file', file('1.png', IMAGE), '--file', file('2.png', IMAGE)],
    baileys: async () => {
      const album = { expectedImageCount: 2, expectedVideoCount: 0 }
      const albumParentKey = (await socket.sendMessage(BOB.lid, { album }))?.key
      await baileys.send(BOB.lid, { image: IMAGE, albumParentKey })
      await baileys.send(BOB.lid, { image: IMAGE, albumParentKey })
    },
    whatsmeow: () => whatsmeow.call('send_album', [jid(BOB.lid), [bytes(IMAGE), bytes(IMAGE)]]),
  },
  {
    command: 'messages send',
    variant: 'preview',
    arrange: async () => (await control({ HostPage: { html: PAGE } }))[0],
    wa: link => [BOB.lid, link, '--preview'],
    baileys: link => {
      const page = { title: 'Menu', description: 'Fish and chips' }
      const linkPreview = { 'canonical-url': link, 'matched-text': link, ...page }
      return baileys.send(BOB.lid, { text: link, linkPreview })
    },
    whatsmeow: link => {
      const page = { title: 'Menu', description: 'Fish and chips', previewType: 0 }
      return whatsmeow.send(BOB.lid, {
        extendedTextMessage: { text: link, matchedText: link, ...page },
      })
    },
  },
  {
    command: 'messages send',
    variant: 'mention of all',
    wa: () => [BOOK_CLUB, '@all', '--mention-all'],
    baileys: () => baileys.send(BOOK_CLUB, { text: '@all', mentionAll: true }),
  },
  press(
    'button',
    {
      buttonsMessage: {
        contentText: 'Come?',
        buttons: [{ buttonId: 'y', buttonText: { displayText: 'Yes' } }],
      },
    },
    { buttonReply: { displayText: 'Yes', id: 'y', index: 0 }, type: 'plain' },
    { buttonsResponseMessage: { selectedButtonID: 'y', selectedDisplayText: 'Yes', type: 1 } },
  ),
  press(
    'template',
    {
      templateMessage: {
        hydratedTemplate: {
          hydratedContentText: 'Come?',
          hydratedButtons: [{ index: 0, quickReplyButton: { displayText: 'Yes', id: 'y' } }],
        },
      },
    },
    { buttonReply: { displayText: 'Yes', id: 'y', index: 0 }, type: 'template' },
    { templateButtonReplyMessage: { selectedID: 'y', selectedDisplayText: 'Yes', selectedIndex: 0 } },
  ),
  press(
    'list',
    { listMessage: { description: 'Come?', sections: [{ rows: [{ title: 'Yes', rowId: 'y' }] }] } },
    { listReply: { title: 'Yes', listType: 1, singleSelectReply: { selectedRowId: 'y' } } },
    { listResponseMessage: { title: 'Yes', listType: 1, singleSelectReply: { selectedRowID: 'y' } } },
  ),
  {
    command: 'statuses delete',
    arrange: async () => (await wa('statuses', 'post', 'Hello', '--to', BOB.lid)).item.message.id,
    wa: id => [id],
    baileys: id => {
      const key = { remoteJid: STATUS, fromMe: true, id }
      return baileys.send(STATUS, { delete: key }, { statusJidList: [BOB.lid] })
    },
    whatsmeow: id => whatsmeow.call('revoke_message', [jid(STATUS), jid(ACCOUNT.pn), id]),
  },
  // Baileys needs an image library to set one.
  {
    command: 'pictures set',
    variant: 'of the account',
    wa: () => ['me', file('grey.png', IMAGE)],
    whatsmeow: () => whatsmeow.call('set_profile_photo', [bytes(JPEG)]),
  },
  {
    command: 'pictures set',
    variant: 'of a group',
    wa: () => [BOOK_CLUB, file('grey.png', IMAGE)],
    whatsmeow: () => whatsmeow.call('set_group_photo', [jid(BOOK_CLUB), bytes(JPEG)]),
  },
  {
    command: 'pictures remove',
    wa: () => [BOOK_CLUB],
    baileys: () => socket.removeProfilePicture(BOOK_CLUB),
  },
  {
    command: 'labels add',
    arrange: list,
    wa: () => [BOB.lid, 'Family'],
    baileys: () => socket.addChatLabel(BOB.lid, '7'),
  },
  {
    command: 'labels remove',
    arrange: list,
    wa: () => [BOB.lid, 'Family'],
    baileys: () => socket.removeChatLabel(BOB.lid, '7'),
  },
  {
    command: 'communities create',
    wa: () => ['Street'],
    baileys: () => socket.communityCreate('Street', ''),
    whatsmeow: () =>
      whatsmeow.call('create_group', ['Street'], {
        group_parent: proto('neonize.GroupParent', {
          IsParent: true,
          DefaultMembershipApprovalMode: '',
        }),
      }),
  },
  {
    command: 'communities link',
    arrange: communityAndGroup,
    wa: ({ parent, child }) => [parent, child],
    baileys: ({ parent, child }) => socket.communityLinkGroup(child, parent),
    whatsmeow: ({ parent, child }) => whatsmeow.call('link_group', [jid(parent), jid(child)]),
  },
  {
    command: 'communities unlink',
    arrange: async () => {
      const { parent, child } = await communityAndGroup()
      await wa('communities', 'link', parent, child)
      return { parent, child }
    },
    wa: ({ parent, child }) => [parent, child],
    baileys: ({ parent, child }) => socket.communityUnlinkGroup(child, parent),
    whatsmeow: ({ parent, child }) => whatsmeow.call('unlink_group', [jid(parent), jid(child)]),
  },
  ...[true, false].map(
    mutes =>
      /** @type {Case} */ ({
        command: mutes ? 'chats mute' : 'chats unmute',
        variant: 'of a channel',
        arrange: () => followed(ALICE),
        wa: id => [id],
        baileys: id => (mutes ? socket.newsletterMute(id) : socket.newsletterUnmute(id)),
        whatsmeow: id => whatsmeow.call('newsletter_toggle_mute', [jid(id), mutes]),
      }),
  ),
  {
    command: 'messages send',
    variant: 'image in a channel',
    arrange: () => followed(ACCOUNT),
    wa: id => [id, '--file', file('grey.png', IMAGE)],
    baileys: id => baileys.send(id, { image: IMAGE }),
    whatsmeow: async id => {
      const kind = choice('MediaType', 'MediaImage')
      const upload = await whatsmeow.call('upload_newsletter', [bytes(IMAGE), kind])
      const { url: URL, DirectPath: directPath, FileSHA256: fileSHA256, FileLength } = upload
      const imageMessage = { URL, directPath, fileSHA256, fileLength: FileLength }
      return whatsmeow.send(id, { imageMessage: { ...imageMessage, mimetype: 'image/png' } })
    },
  },
]
