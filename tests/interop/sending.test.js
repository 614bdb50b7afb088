// @ts-check
// wa writes, and Bob's Baileys has to decode what was meant.

import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'

import { Peer } from './lib/peer.js'
import { ACCOUNT, BOB, assertNoTrouble } from './lib/sim.js'
import { CHATS, stored, wa } from './lib/wa.js'

const bob = await Peer.join(BOB, 'qr')
after(() => bob.close())

for (const { kind, ours, theirs } of CHATS) {
  describe(`wa sends in a ${kind} chat`, () => {
    /** @param {string[]} words */
    const send = async (...words) =>
      bob.message((await wa('messages', 'send', ours, ...words)).item.message.id)

    test('text, which is then read', async () => {
      const text = 'Grüße 👩‍👩‍👧\nمرحبا 预算'
      const { key, message, pushName } = await send(text)
      assert.equal(message.conversation || message.extendedTextMessage?.text, text)
      assert.deepEqual([key.remoteJid, key.fromMe, pushName], [theirs, false, ACCOUNT.name])
      await bob.socket.readMessages([key])
      if (kind === 'private') await stored(ours, String(key.id), { delivery: 'read' })
    })
  })
}

test('nothing went wrong on the way', assertNoTrouble)
