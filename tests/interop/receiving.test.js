// @ts-check
// Bob writes with Baileys, and wa has to show what he meant.

import assert from 'node:assert/strict'
import { mkdtempSync, readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'

import { DOCUMENT, IMAGE, VOICE } from './lib/files.js'
import { Peer, scratch } from './lib/peer.js'
import { ACCOUNT, BOB, assertNoTrouble, waitFor } from './lib/sim.js'
import { CHATS, stored, votes, wa } from './lib/wa.js'

const bob = await Peer.join(BOB, 'qr')
after(() => bob.close())

for (const { kind, ours, theirs } of CHATS) {
  describe(`wa receives in a ${kind} chat`, () => {
    /** A message that `wa` sent, as Baileys has it. */
    const fromWa = async () =>
      bob.message((await wa('messages', 'send', ours, 'Who is in?')).item.message.id)

    test('text', async () => {
      const text = 'Grüße 👩‍👩‍👧\nمرحبا 预算'
      const { id } = await bob.send(theirs, { text })
      await stored(ours, id, { text, sender_id: BOB.lid, sender_name: BOB.name, outgoing: false })
    })

    test('a reply', async () => {
      const quoted = await fromWa()
      const { id } = await bob.send(theirs, { text: 'Me' }, { quoted })
      await stored(ours, id, { text: 'Me', reply_to_id: quoted.key.id })
    })

    test('a mention', async () => {
      const { id } = await bob.send(theirs, { text: '@100000000000000', mentions: [ACCOUNT.lid] })
      await stored(ours, id, { mentions: [ACCOUNT.lid] })
    })

    /** @type {[string, Buffer, import('baileys').AnyMessageContent, object][]} */
    const files = [
      [
        'image',
        IMAGE,
        { image: IMAGE, caption: 'Grey', mimetype: 'image/png' },
        { mime_type: 'image/png' },
      ],
      [
        'document',
        DOCUMENT,
        { document: DOCUMENT, mimetype: 'application/pdf', fileName: 'a.pdf' },
        { filename: 'a.pdf' },
      ],
      ['voice', VOICE, { audio: VOICE, ptt: true }, { duration_seconds: 2 }],
    ]
    for (const [kind, bytes, content, details] of files) {
      test(`a file: ${kind}`, async () => {
        const { id } = await bob.send(theirs, content)
        const text = 'caption' in content ? content.caption : undefined
        const [attachment] = (await stored(ours, id, { kind, text })).attachments
        assert.deepEqual(attachment, { ...attachment, ...details, size: bytes.length })
        const folder = mkdtempSync(join(scratch, 'download-'))
        await wa('messages', 'download', ours, id, '--output-dir', folder)
        assert.deepEqual(
          readdirSync(folder).map(name => readFileSync(join(folder, name))),
          [bytes],
        )
      })
    }

    test('a reaction, and its removal', async () => {
      const { key } = await fromWa()
      const reactions = async () => (await wa('reactions', 'list', ours, String(key.id))).items
      await bob.send(theirs, { react: { key, text: '👍' } })
      const { emoji, sender_id } = await waitFor('the reaction', async () => (await reactions())[0])
      assert.deepEqual([emoji, sender_id], ['👍', BOB.lid])
      await bob.send(theirs, { react: { key, text: '' } })
      await waitFor('its removal', async () => (await reactions()).length === 0)
    })

    test('an edit, then a deletion', async () => {
      const { id, key } = await bob.send(theirs, { text: 'Monday' })
      await bob.send(theirs, { text: 'Tuesday', edit: key })
      assert((await stored(ours, id, { text: 'Tuesday' })).edited_at)
      await bob.send(theirs, { delete: key })
      await stored(ours, id, { deleted: true, text: undefined })
    })

    test('a poll, and a vote on it', async () => {
      const poll = { name: 'When?', values: ['Now', 'Later'], selectableCount: 1 }
      const sent = await bob.send(theirs, { poll })
      const shown = (await stored(ours, sent.id, { kind: 'poll' })).poll
      assert.deepEqual([shown.question, shown.multiple], ['When?', false])
      await bob.vote(sent, 'Later')
      assert.deepEqual(await votes(ours, sent.id), { Now: [], Later: [BOB.lid] })
    })
  })
}

test('a message to the number lands in the same chat', async () => {
  const { id } = await bob.send(ACCOUNT.pn, { text: 'By number' })
  await stored(BOB.lid, id, { text: 'By number', sender_id: BOB.lid })
})

test('nothing went wrong on the way', assertNoTrouble)
