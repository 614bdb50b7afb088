// @ts-check
// wa writes, and Bob's Baileys has to decode what was meant.

import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'

import { WAMessageStubType, downloadMediaMessage, getAggregateVotesInPollMessage } from 'baileys'

import { DOCUMENT, IMAGE, VOICE } from './lib/files.js'
import { Peer, scratch } from './lib/peer.js'
import { ACCOUNT, BOB, assertNoTrouble, waitFor } from './lib/sim.js'
import { CHATS, stored, votes, wa } from './lib/wa.js'

const bob = await Peer.join(BOB, 'qr')
after(() => bob.close())

for (const { kind, ours, theirs } of CHATS) {
  describe(`wa sends in a ${kind} chat`, () => {
    /** @param {string[]} words */
    const send = async (...words) =>
      bob.message((await wa('messages', 'send', ours, ...words)).item.message.id)

    /** @type {(name: string, bytes: Buffer, ...words: string[]) => ReturnType<typeof send>} */
    const sendFile = async (name, bytes, ...words) => {
      writeFileSync(join(scratch, name), bytes)
      const copy = await send('--file', join(scratch, name), ...words)
      assert.deepEqual(await downloadMediaMessage(copy, 'buffer', {}), bytes)
      return copy
    }

    /**
     * A message that Bob sent, once `wa` has it.
     * @param {import('baileys').AnyMessageContent} content
     */
    const fromBob = async content => {
      const sent = await bob.send(theirs, content)
      await stored(ours, sent.id, { outgoing: false })
      return sent
    }

    test('text, which is then read', async () => {
      const text = 'Grüße 👩‍👩‍👧\nمرحبا 预算'
      const { key, message, pushName } = await send(text)
      assert.equal(message.conversation || message.extendedTextMessage?.text, text)
      assert.deepEqual([key.remoteJid, key.fromMe, pushName], [theirs, false, ACCOUNT.name])
      await bob.socket.readMessages([key])
      if (kind === 'private') await stored(ours, String(key.id), { delivery: 'read' })
    })

    test('a reply', async () => {
      const { id } = await fromBob({ text: 'Who is in?' })
      const { text, contextInfo } =
        (await send('Me', '--reply-to', id)).message.extendedTextMessage ?? {}
      assert.deepEqual([text, contextInfo?.stanzaId, contextInfo?.participant], ['Me', id, BOB.lid])
      const quoted = contextInfo?.quotedMessage
      assert.equal(quoted?.conversation || quoted?.extendedTextMessage?.text, 'Who is in?')
    })

    test('a mention', async () => {
      const { text, contextInfo } =
        (await send('Hello @Bob', '--mention', 'Bob')).message.extendedTextMessage ?? {}
      assert.deepEqual(contextInfo?.mentionedJid, [BOB.lid])
      // A phone shows a mention only where the text has the id's digits.
      assert.equal(text, 'Hello @100000000000002')
    })

    test('an image', async () => {
      const image = (await sendFile('grey.png', IMAGE, 'Grey')).message.imageMessage
      assert.deepEqual(
        [image?.caption, image?.mimetype, image?.width, image?.height],
        ['Grey', 'image/png', 4, 3],
      )
      assert.deepEqual([...(image?.jpegThumbnail ?? [])].slice(0, 2), [0xff, 0xd8])
    })

    test('a document', async () => {
      const document = (await sendFile('a.pdf', DOCUMENT)).message.documentMessage
      assert.deepEqual([document?.fileName, document?.mimetype], ['a.pdf', 'application/pdf'])
    })

    test('a voice note', async () => {
      const audio = (await sendFile('note.ogg', VOICE, '--voice')).message.audioMessage
      assert.deepEqual(
        [audio?.ptt, audio?.seconds, audio?.mimetype],
        [true, 2, 'audio/ogg; codecs=opus'],
      )
    })

    test('a reaction, and its removal', async () => {
      const { id } = await fromBob({ text: 'Done' })
      const reactions = () =>
        bob
          .events('messages.reaction')
          .flat()
          .filter(r => r.key.id === id)
      await wa('reactions', 'add', ours, id, '👍')
      const { key, reaction } = await waitFor('the reaction', () => reactions()[0])
      assert.deepEqual([reaction.text, key.fromMe], ['👍', true])
      await wa('reactions', 'remove', ours, id)
      assert.equal((await waitFor('its removal', () => reactions()[1])).reaction.text, '')
    })

    test('an edit, then a deletion', async () => {
      const id = String((await send('Monday')).key.id)
      const updates = () =>
        bob
          .events('messages.update')
          .flat()
          .filter(u => u.key.id === id)
      await wa('messages', 'edit', ours, id, 'Tuesday')
      const edited = (await waitFor('the edit', () => updates()[0])).update.message?.editedMessage
        ?.message
      assert.equal(edited?.conversation || edited?.extendedTextMessage?.text, 'Tuesday')
      await wa('messages', 'delete', ours, id, '--for-everyone', '--allow-dangerous')
      const { update } = await waitFor('the deletion', () => updates()[1])
      assert.equal(update.messageStubType, WAMessageStubType.REVOKE)
    })

    test('a poll, on which Bob votes', async () => {
      const { id } = (await wa('polls', 'create', ours, 'When?', 'Now', 'Later')).item.message
      const poll = await bob.message(id)
      assert.deepEqual(
        getAggregateVotesInPollMessage(poll).map(option => option.name),
        ['Now', 'Later'],
      )
      await bob.vote(poll, 'Now')
      assert.deepEqual(await votes(ours, id), { Now: [BOB.lid], Later: [] })
    })

    test("a vote on Bob's poll", async () => {
      const poll = await fromBob({ poll: { name: 'Where?', values: ['Here', 'There'] } })
      await wa('polls', 'vote', ours, poll.id, 'There')
      assert.deepEqual(await bob.choices(poll, ACCOUNT), ['There'])
    })
  })
}

test('nothing went wrong on the way', assertNoTrouble)
