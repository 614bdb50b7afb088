// @ts-check
// wa, Baileys and whatsmeow do the same write as devices of one account. Whatever the others all
// send, wad has to send too.

import assert from 'node:assert/strict'
import { after, before, test } from 'node:test'

import { CHATS, LOGOUT } from './differential/chats.js'
import { EXTRAS } from './differential/extras.js'
import { GROUPS } from './differential/groups.js'
import { MESSAGES } from './differential/messages.js'
import { REASONS, WITHOUT_A_CASE } from './differential/reasons.js'
import { common, shapeOf } from './differential/shape.js'
import { baileys, said, whatsmeow } from './differential/stage.js'
import { BOB, BOOK_CLUB, assertNoTrouble, control, waitFor } from './lib/sim.js'
import { stored, wa } from './lib/wa.js'

/** @import { Case } from './differential/stage.js' */

const CASES = [...MESSAGES, ...GROUPS, ...EXTRAS, ...CHATS, LOGOUT]
const OTHERS = /** @type {const} */ (['baileys', 'whatsmeow'])
const usedReasons = new Set()

/**
 * @param {Case} write
 * @param {'wa' | 'baileys' | 'whatsmeow'} client
 */
async function perform(write, client) {
  const it = await write.arrange?.()
  const mark = JSON.parse((await control('Mark'))[0])
  if (client === 'wa') await wa(...write.command.split(' '), ...write.wa(it), '--allow-dangerous')
  else await write[client]?.(it)
  // The others do not wait for the server to have read it.
  return waitFor(`the write of ${client}`, async () => {
    const shape = shapeOf(JSON.parse((await control({ Transcript: mark }))[0]))
    return shape.size > 0 ? shape : undefined
  })
}

/**
 * What every other client sends for this write, and wad does not.
 * @param {Case} write
 */
async function missing(write) {
  const theirs = []
  for (const client of OTHERS.filter(client => write[client])) {
    theirs.push(await perform(write, client))
  }
  const [expected, ours] = [common(theirs), await perform(write, 'wa')]
  assert(expected.length > 0, 'the other clients sent nothing alike')
  return expected.filter(line => !ours.has(line))
}

/** @param {Case[]} cases */
async function writesWithout(cases) {
  /** @type {{ path: string, effects: string[] }[]} */
  const commands = (await wa('commands')).item.commands
  const writes = commands.filter(it => it.effects.includes('remote_write')).map(it => it.path)
  return writes.filter(path => !cases.some(write => write.command === path))
}

// Each client hands out its sender key now, and has a token to show, as on an account in use.
// A client reads what came before it sends. Otherwise it may start a session with a device while
// it takes that device's own first message, lose one of the two, and ask for a message again.
before(async () => {
  await control({ GrantToken: { from: BOB.number } })
  await said(BOB, BOB.lid)
  for (const chat of [BOB.lid, BOOK_CLUB]) {
    const { id: first } = await baileys.send(chat, { text: 'First' })
    await Promise.all([whatsmeow.message(first), stored(chat, first, { id: first })])
    const second = await whatsmeow.send(chat, { conversation: 'Second' })
    await Promise.all([baileys.message(second), stored(chat, second, { id: second })])
    const third = (await wa('messages', 'send', chat, 'Third')).item.message.id
    await Promise.all([baileys.message(third), whatsmeow.message(third)])
  }
})

after(async () => {
  whatsmeow.close()
  await baileys.close()
})

test('every write has a case, or a reason for having none', async () => {
  assert.deepEqual((await writesWithout(CASES)).sort(), Object.keys(WITHOUT_A_CASE).sort())
  const fewer = CASES.filter(write => write.command !== 'polls vote')
  assert((await writesWithout(fewer)).includes('polls vote'))
})

test('an attribute, a field or a patch that wad leaves out is found', async () => {
  /** @type {(command: string, variant?: string) => Case} */
  const find = (command, variant) =>
    CASES.find(it => it.command === command && it.variant === variant) ?? assert.fail(command)
  /** @type {[Case, string[], string][]} */
  const mistakes = [
    [find('chats typing', 'voice'), [BOB.lid], '<chatstate><composing> media=audio'],
    [
      find('messages send', 'reply in private'),
      [BOB.lid, 'Yes'],
      'message.extendedTextMessage.contextInfo.stanzaId',
    ],
    [
      { ...find('chats mute'), command: 'chats unmute' },
      [BOB.lid],
      'patch mute.muteAction.muteEndTimestamp',
    ],
  ]
  for (const [write, words, line] of mistakes) {
    const found = await missing({ ...write, wa: () => words })
    assert(found.includes(line), `${line} is not among ${found}`)
  }
})

for (const write of CASES) {
  const title = [write.command, write.variant].filter(Boolean).join(', ')
  test(`${title} (${OTHERS.filter(client => write[client]).join(', ')})`, async () => {
    const unexplained = []
    for (const line of await missing(write)) {
      const reason = REASONS.find(({ cases, lines }) => cases.test(title) && lines.test(line))
      if (reason) usedReasons.add(reason)
      else unexplained.push(line)
    }
    assert.deepEqual(unexplained, [])
  })
}

test('every reason still applies', () => {
  assert.deepEqual(
    REASONS.filter(reason => !usedReasons.has(reason)),
    [],
  )
})

test('nothing went wrong on the way', assertNoTrouble)
