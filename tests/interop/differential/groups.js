// @ts-check
// The writes to groups and channels. Each client gets a new one, so all start from the same state.

import { ACCOUNT, ALICE, BOB, control } from '../lib/sim.js'
import { wa } from '../lib/wa.js'
import { choice, content, jid } from '../lib/whatsmeow.js'
import { baileys, channel, group, socket, whatsmeow } from './stage.js'

/** @import { ParticipantAction } from 'baileys' */
/** @import { Case } from './stage.js' */

const WEEK = 7 * 86_400

const withBob = () => group(ACCOUNT, [BOB])

/** @type {(variant: string, words: string[], baileys: (id: string) => Promise<unknown>, call?: [string, ...unknown[]]) => Case} */
const update = (variant, words, baileys, call) => ({
  command: 'chats update',
  variant,
  arrange: withBob,
  wa: ({ id }) => [id, ...words],
  baileys: ({ id }) => baileys(id),
  whatsmeow: call && (({ id }) => whatsmeow.call(call[0], [jid(id), ...call.slice(1)])),
})

/** @type {(command: string, action: ParticipantAction, members: import('../lib/sim.js').Person[]) => Case} */
const move = (command, action, members) => ({
  command,
  arrange: () => group(ACCOUNT, members),
  wa: ({ id }) => [id, BOB.lid],
  baileys: ({ id }) => socket.groupParticipantsUpdate(id, [BOB.lid], action),
  whatsmeow: ({ id }) =>
    whatsmeow.call('update_group_participants', [
      jid(id),
      [jid(BOB.lid)],
      choice('ParticipantChange', action.toUpperCase()),
    ]),
})

/** @type {(command: string, verdict: 'approve' | 'reject') => Case} */
const answer = (command, verdict) => ({
  command,
  arrange: async () => {
    const { id } = await group(ACCOUNT, [ALICE])
    await control({ AskToJoin: { person: BOB.number, group: id } })
    return id
  },
  wa: id => [id, BOB.lid],
  baileys: id => socket.groupRequestParticipantsUpdate(id, [BOB.lid], verdict),
})

async function ownChannel() {
  const { id } = await channel(ACCOUNT)
  await wa('channels', 'list')
  return id
}

async function ownPost() {
  const chat = await ownChannel()
  const { id } = (await wa('messages', 'send', chat, 'Rain')).item.message
  return { chat, id }
}

/** @type {Case[]} */
export const GROUPS = [
  {
    command: 'chats create',
    wa: () => ['Chess', BOB.lid],
    baileys: () => socket.groupCreate('Chess', [BOB.lid]),
    whatsmeow: () => whatsmeow.call('create_group', ['Chess', [jid(BOB.lid)]]),
  },
  {
    command: 'chats join',
    arrange: () => group(BOB, []),
    wa: ({ link }) => [link],
    baileys: ({ link }) => socket.groupAcceptInvite(link.split('/').pop()),
    whatsmeow: ({ link }) => whatsmeow.call('join_group_with_link', [link]),
  },
  {
    command: 'chats leave',
    arrange: withBob,
    wa: ({ id }) => [id],
    baileys: ({ id }) => socket.groupLeave(id),
    whatsmeow: ({ id }) => whatsmeow.call('leave_group', [jid(id)]),
  },
  update('title', ['--title', 'Go'], id => socket.groupUpdateSubject(id, 'Go'), [
    'set_group_name',
    'Go',
  ]),
  update(
    'description',
    ['--description', 'Fridays'],
    id => socket.groupUpdateDescription(id, 'Fridays'),
    ['set_group_topic', '', '', 'Fridays'],
  ),
  update('no description', ['--description', ''], id => socket.groupUpdateDescription(id), [
    'set_group_topic',
    '',
    '',
    '',
  ]),
  update(
    'timer in a group',
    ['--disappearing', '7d'],
    id => socket.groupToggleEphemeral(id, WEEK),
    ['set_disappearing_timer', WEEK * 1e9],
  ),
  update('who sends', ['--send', 'admins'], id => socket.groupSettingUpdate(id, 'announcement'), [
    'set_group_announce',
    true,
  ]),
  update('who edits', ['--edit', 'admins'], id => socket.groupSettingUpdate(id, 'locked'), [
    'set_group_locked',
    true,
  ]),
  update('who adds', ['--add', 'admins'], id => socket.groupMemberAddMode(id, 'admin_add')),
  update('approval', ['--approval', 'on'], id => socket.groupJoinApprovalMode(id, 'on')),
  move('chats members add', 'add', [ALICE]),
  move('chats members remove', 'remove', [BOB]),
  move('chats admins add', 'promote', [BOB]),
  move('chats admins remove', 'demote', [BOB]),
  answer('chats requests confirm', 'approve'),
  answer('chats requests reject', 'reject'),
  {
    command: 'chats links reset',
    arrange: withBob,
    wa: ({ id }) => [id],
    baileys: ({ id }) => socket.groupRevokeInvite(id),
    whatsmeow: ({ id }) => whatsmeow.call('get_group_invite_link', [jid(id), true]),
  },
  {
    command: 'channels follow',
    arrange: () => channel(ALICE),
    wa: ({ link }) => [link],
    baileys: ({ id }) => socket.newsletterFollow(id),
    whatsmeow: ({ id }) => whatsmeow.call('follow_newsletter', [jid(id)]),
  },
  {
    command: 'channels unfollow',
    arrange: async () => {
      const { id, link } = await channel(ALICE)
      await wa('channels', 'follow', link)
      return id
    },
    wa: id => [id],
    baileys: id => socket.newsletterUnfollow(id),
    whatsmeow: id => whatsmeow.call('unfollow_newsletter', [jid(id)]),
  },
  {
    command: 'messages send',
    variant: 'in a channel',
    arrange: ownChannel,
    wa: id => [id, 'Rain'],
    baileys: id => baileys.send(id, { text: 'Rain' }),
    whatsmeow: id => whatsmeow.send(id, { conversation: 'Rain' }),
  },
  {
    command: 'messages edit',
    variant: 'in a channel',
    arrange: ownPost,
    wa: ({ chat, id }) => [chat, id, 'Sun'],
    whatsmeow: ({ chat, id }) =>
      whatsmeow.call('edit_message', [jid(chat), id, content({ conversation: 'Sun' })]),
  },
  {
    command: 'messages delete',
    variant: 'in a channel',
    arrange: ownPost,
    wa: ({ chat, id }) => [chat, id, '--for-everyone'],
    whatsmeow: ({ chat, id }) => whatsmeow.call('revoke_message', [jid(chat), jid(ACCOUNT.pn), id]),
  },
  {
    // The server numbers a channel's posts from 100.
    command: 'reactions add',
    variant: 'in a channel',
    arrange: ownPost,
    wa: ({ chat, id }) => [chat, id, '👍'],
    baileys: ({ chat }) => socket.newsletterReactMessage(chat, '100', '👍'),
    whatsmeow: ({ chat }) => whatsmeow.call('newsletter_send_reaction', [jid(chat), 100, '👍', '']),
  },
]
