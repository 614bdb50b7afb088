// @ts-check
// Baileys judges the simulator itself, which is otherwise built from whatsapp-rust's parts.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { after, before, test } from 'node:test'

import { downloadMediaMessage } from 'baileys'

import { Peer } from './lib/peer.js'
import {
  ACCOUNT,
  ALICE,
  BOB,
  BOOK_CLUB,
  STRANGER,
  assertNoTrouble,
  control,
  waitFor,
} from './lib/sim.js'

const server = spawn('wa-sim', ['serve'], { stdio: ['ignore', 'pipe', 'inherit'] })
/** @type {Peer} */
let own
/** @type {Peer} */
let bob

before(async () => {
  process.env.WA_SIM = JSON.parse(String(await once(server.stdout, 'data'))).url
  own = await Peer.join(ACCOUNT, 'qr')
  bob = await Peer.join(BOB, 'code')
})

after(async () => {
  await Promise.all([own?.close(), bob?.close()])
  server.kill()
})

test('the history and the address book arrive', async () => {
  const history = () => own.events('messaging-history.set').flatMap(set => set.messages)
  await waitFor('the history', () => history().length === 12)
  assert(history().some(entry => entry.message?.conversation === 'Lunch on Thursday?'))
  const imported = own.events('messaging-history.set').flatMap(set => set.contacts)
  const contacts = [...imported, ...own.events('contacts.upsert').flat()]
  assert(contacts.some(contact => contact.id === ALICE.pn && contact.name === ALICE.name))
})

for (const [chat, to] of [
  [null, ALICE.lid],
  [BOOK_CLUB, BOOK_CLUB],
]) {
  test(`a simulated phone writes and reads in ${to}`, async () => {
    const [id] = await control({
      Say: { from: ALICE.name, chat, addressing: 'Lid', texts: ['hi'] },
    })
    const { key, message, pushName } = await own.message(id)
    assert.deepEqual([key.remoteJid, message.conversation, pushName], [to, 'hi', ALICE.name])
    const sent = await own.send(String(to), { text: 'hello' })
    const copies = async () => (await control('Received')).map(line => JSON.parse(line))
    const copy = await waitFor('a copy', async () => (await copies()).find(c => c.id === sent.id))
    assert.deepEqual(copy, { id: sent.id, to: ALICE.lid, chat_id: to, text: 'hello' })
  })
}

test('a file is uploaded, and uploaded again by the phone', async () => {
  const document = Buffer.from('pages')
  const sent = await bob.send(ACCOUNT.lid, { document, mimetype: 'text/plain' })
  const renewed = await own.socket.updateMediaMessage(await own.message(sent.id))
  const paths = [sent, renewed].map(entry => entry.message?.documentMessage?.directPath)
  assert.notEqual(paths[0], paths[1])
  assert.deepEqual(await downloadMediaMessage(renewed, 'buffer', {}), document)
})

test('a group is made, joined and run', async () => {
  const { id } = await own.socket.groupCreate('Chess', [ALICE.lid])
  await own.socket.groupUpdateDescription(id, 'Fridays')
  await own.socket.groupJoinApprovalMode(id, 'on')
  await bob.socket.groupAcceptInvite(String(await own.socket.groupInviteCode(id)))
  assert.equal((await own.socket.groupRequestParticipantsList(id))[0].jid, BOB.lid)
  await own.socket.groupRequestParticipantsUpdate(id, [BOB.lid], 'approve')
  const added = await own.socket.groupParticipantsUpdate(id, [ALICE.lid, STRANGER.pn], 'add')
  assert.deepEqual(
    added.map(result => result.status),
    ['409', '200'],
  )
  const { subject, desc, participants } = await bob.socket.groupMetadata(id)
  assert.deepEqual([subject, desc, participants.length], ['Chess', 'Fridays', 4])
  await bob.socket.groupLeave(id)
  const updates = () => own.events('group-participants.update')
  await waitFor('the notice', () => updates().some(update => update.action === 'remove'))
})

test('the account and its chats are changed', async () => {
  await own.socket.chatModify({ pin: true }, BOB.lid)
  await own.socket.chatModify({ pin: false }, BOB.lid)
  await own.socket.updateLastSeenPrivacy('none')
  assert.equal((await own.socket.fetchPrivacySettings(true)).last, 'none')
  await own.socket.updateBlockStatus(ALICE.lid, 'block')
  assert.deepEqual(await own.socket.fetchBlocklist(), [ALICE.lid])
  assert.deepEqual(await own.socket.onWhatsApp(STRANGER.number, '15550100099'), [
    { jid: STRANGER.pn, exists: true },
  ])
})

test('nothing went wrong on the way', assertNoTrouble)
