// @ts-check
// whatsmeow judges the simulator as a device of the account, and wa as a device of Bob's.

import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { mkdtempSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'

import { DOCUMENT, IMAGE, STICKER, VIDEO, VOICE } from './lib/files.js'
import { scratch } from './lib/peer.js'
import { ACCOUNT, ALICE, BOB, assertNoTrouble, control, waitFor } from './lib/sim.js'
import { CHATS, stored, votes, wa } from './lib/wa.js'
import { DRIVER, Whatsmeow, bytes, choice, content, idOf, jid, received } from './lib/whatsmeow.js'

const TEXT = 'Grüße 👩‍👩‍👧\nمرحبا 预算'
const OPUS = 'audio/ogg; codecs=opus'

const own = await Whatsmeow.join(ACCOUNT)
const bob = await Whatsmeow.join(BOB)
after(() => [own, bob].forEach(device => device.close()))

/** @type {(actual: any, expected: object) => void} */
const assertHas = (actual, expected) => assert.deepEqual(actual, { ...actual, ...expected })
/** @type {(message: any) => string} */
const textOf = message => message.conversation ?? message.extendedTextMessage.text

test('the driver loads nothing where there is more than loopback', () => {
  // In a namespace inside this one, so that these lead nowhere either.
  for (const [change, complaint] of [
    ['ip link add one type veth peer name two', /here is the interface (one|two)/],
    ['ip link set lo up && ip route add default dev lo', /here is a route by lo/],
  ]) {
    const folder = mkdtempSync(join(scratch, 'refused-'))
    const driver = ['python3', DRIVER, folder, 'http://127.0.0.1:1', '00'.repeat(32)]
    const words = ['--net', 'sh', '-c', `${change} && exec "$@"`, 'sh', ...driver]
    const { status, stderr } = spawnSync('unshare', words, { encoding: 'utf8' })
    assert.match(stderr, /** @type {RegExp} */ (complaint))
    assert.deepEqual([status, readdirSync(folder)], [1, []])
  }
})

describe('as a device of the account, whatsmeow', () => {
  test('takes the history, without asking for its backlog', async () => {
    const texts = () =>
      own
        .events('HistorySync')
        .flatMap(({ Data }) => Data.conversations ?? [])
        .flatMap(chat => chat.messages ?? [])
        .map(entry => entry.message.message?.conversation)
    await waitFor('the history', () => texts().length === 12)
    assert(texts().includes('Lunch on Thursday?'))
    await own.event('OfflineSyncCompleted')
  })

  test("takes the address book, and wa's changes to the app state", async () => {
    const contact = () => own.call('contact.get_contact', [jid(ALICE.pn)])
    await waitFor('the contact', async () => (await contact()).FullName === ALICE.name)
    const settings = () => own.call('chat_settings.get_chat_settings', [jid(ALICE.lid)])
    await wa('chats', 'pin', ALICE.lid)
    await waitFor('the pin', async () => (await settings()).Pinned)
    await wa('chats', 'archive', ALICE.lid)
    await waitFor('the archiving', async () => (await settings()).Archived)
  })

  test('gets the copy of what wa sends', async () => {
    const { id } = (await wa('messages', 'send', ALICE.lid, 'Mine')).item.message
    const { Info, Message } = await own.message(id)
    const { Chat, IsFromMe } = Info.MessageSource
    assert.deepEqual([textOf(Message), idOf(Chat), IsFromMe], ['Mine', ALICE.lid, true])
  })

  test('follows a channel, which wa then lists', async () => {
    const [made] = await control({ CreateChannel: { owner: ALICE.name, name: 'Weather' } })
    const { id, link } = JSON.parse(made)
    const { ID, ThreadMeta } = await own.call('get_newsletter_info_with_invite', [link])
    assert.deepEqual([idOf(ID), ThreadMeta.Name.Text], [id, 'Weather'])
    await own.call('follow_newsletter', [jid(id)])
    assert.equal(idOf((await own.call('get_subscribed_newletters'))[0].ID), id)
    assertHas((await wa('channels', 'list')).items[0], { id, title: 'Weather', link })
  })
})

for (const { kind, ours, theirs } of CHATS) {
  /** @type {(...words: string[]) => Promise<any>} */
  const fromWa = async (...words) =>
    bob.message((await wa('messages', 'send', ours, ...words)).item.message.id)

  /** @type {(fields: object) => Promise<string>} */
  const fromBob = async fields =>
    (await stored(ours, await bob.send(theirs, fields), { outgoing: false })).id

  /** @type {(multiple?: boolean) => Promise<string>} */
  const bobsPoll = multiple => {
    const choices = choice('VoteType', multiple ? 'MULTIPLE' : 'SINGLE')
    return bob.sendBuilt(theirs, 'poll_vote_creation', ['Where?', ['Here', 'There'], choices])
  }

  describe(`wa receives from whatsmeow in a ${kind} chat`, () => {
    test('text', async () => {
      const id = await bob.send(theirs, { conversation: TEXT })
      await stored(ours, id, { text: TEXT, sender_id: BOB.lid, outgoing: false })
    })

    test('a reply', async () => {
      const quoted = await fromWa('Who is in?')
      const id = await bob.sendBuilt(theirs, 'reply_message', ['Me', received(quoted)])
      await stored(ours, id, { text: 'Me', reply_to_id: quoted.Info.ID })
    })

    test('a mention', async () => {
      const lids = { mentions_are_lids: true }
      const { ID } = await bob.call('send_message', [jid(theirs), '@100000000000000'], lids)
      await stored(ours, ID, { mentions: [ACCOUNT.lid] })
    })

    test('a link with a preview', async () => {
      const [matchedText, text] = ['https://example.com/', 'See https://example.com/']
      const id = await bob.send(theirs, { extendedTextMessage: { text, matchedText, title: 'Hi' } })
      await stored(ours, id, { kind: 'text', text })
    })

    const film = { mimetype: 'video/mp4', seconds: 3, caption: 'Grey' }
    const sound = { mimetype: OPUS, seconds: 2 }
    /** @type {[string, Buffer, () => Promise<string>, object][]} */
    const files = [
      [
        'image',
        IMAGE,
        () => bob.sendBuilt(theirs, 'image_message', [bytes(IMAGE), 'Grey']),
        { mime_type: 'image/png' },
      ],
      ['video', VIDEO, () => bob.sendFile(theirs, 'video', VIDEO, film), { duration_seconds: 3 }],
      ['audio', VOICE, () => bob.sendFile(theirs, 'audio', VOICE, sound), { duration_seconds: 2 }],
      [
        'voice',
        VOICE,
        () => bob.sendFile(theirs, 'audio', VOICE, { ...sound, PTT: true }),
        { mime_type: OPUS },
      ],
      [
        'document',
        DOCUMENT,
        () => bob.sendBuilt(theirs, 'document_message', [bytes(DOCUMENT)], { filename: 'a.pdf' }),
        { filename: 'a.pdf' },
      ],
      [
        'sticker',
        STICKER,
        () => bob.sendFile(theirs, 'sticker', STICKER, { mimetype: 'image/webp' }),
        { mime_type: 'image/webp' },
      ],
    ]
    for (const [kind, file, send, details] of files) {
      test(`a file: ${kind}`, async () => {
        const id = await send()
        const text = ['image', 'video'].includes(kind) ? 'Grey' : undefined
        const [attachment] = (await stored(ours, id, { kind, text })).attachments
        assertHas(attachment, { ...details, size: file.length })
        const folder = mkdtempSync(join(scratch, 'download-'))
        await wa('messages', 'download', ours, id, '--output-dir', folder)
        const saved = readdirSync(folder).map(name => readFileSync(join(folder, name)))
        assert.deepEqual(saved, [file])
      })
    }

    test('a location', async () => {
      const locationMessage = { degreesLatitude: 52.5, degreesLongitude: -13.25, name: 'Gate' }
      const id = await bob.send(theirs, { locationMessage })
      const { location } = await stored(ours, id, { kind: 'location' })
      assertHas(location, { latitude: 52.5, longitude: -13.25, name: 'Gate' })
    })

    test('a contact', async () => {
      const { ID } = await bob.call('send_contact', [jid(theirs), ALICE.name, ALICE.number])
      const { contacts } = await stored(ours, ID, { kind: 'contact' })
      assert.equal(contacts[0].name, ALICE.name)
      assert.match(contacts[0].vcard, new RegExp(`waid=${ALICE.number}`))
    })

    test('a reaction, and its removal', async () => {
      const { ID } = (await fromWa('Done')).Info
      const reactions = async () => (await wa('reactions', 'list', ours, ID)).items
      await bob.sendBuilt(theirs, 'reaction', [jid(theirs), jid(ACCOUNT.lid), ID, '👍'])
      const reaction = await waitFor('the reaction', async () => (await reactions())[0])
      assertHas(reaction, { emoji: '👍', sender_id: BOB.lid })
      await bob.sendBuilt(theirs, 'reaction', [jid(theirs), jid(ACCOUNT.lid), ID, ''])
      await waitFor('its removal', async () => (await reactions()).length === 0)
    })

    test('an edit, then a deletion', async () => {
      const id = await fromBob({ conversation: 'Monday' })
      await bob.call('edit_message', [jid(theirs), id, content({ conversation: 'Tuesday' })])
      assert((await stored(ours, id, { text: 'Tuesday' })).edited_at)
      await bob.call('revoke_message', [jid(theirs), jid(BOB.pn), id])
      await stored(ours, id, { deleted: true, text: undefined })
    })

    test('a poll', async () => {
      const { poll } = await stored(ours, await bobsPoll(true), { kind: 'poll' })
      assertHas(poll, { question: 'Where?', multiple: true })
    })

    test("a vote on wa's poll", async () => {
      const { id } = (await wa('polls', 'create', ours, 'When?', 'Now', 'Later')).item.message
      await bob.vote(theirs, await bob.message(id), 'Later')
      assert.deepEqual(await votes(ours, id), { Now: [], Later: [BOB.lid] })
    })
  })

  describe(`wa sends to whatsmeow in a ${kind} chat`, () => {
    /** @type {(...words: string[]) => Promise<any>} */
    const send = async (...words) => (await fromWa(...words)).Message

    /** @type {(slot: string, matches: (part: any) => unknown) => Promise<any>} */
    const next = (slot, matches) =>
      bob.event('Message', ({ Message }) => Message?.[slot] && matches(Message[slot]))

    test('text, which is then read', async () => {
      const { Info, Message } = await fromWa(TEXT)
      const { Chat, Sender, IsFromMe } = Info.MessageSource
      assert.deepEqual(
        [textOf(Message), idOf(Chat), idOf(Sender), IsFromMe, Info.Pushname],
        [TEXT, theirs, ACCOUNT.lid, false, ACCOUNT.name],
      )
      const receipt = choice('ReceiptType', 'READ')
      await bob.call('mark_read', [Info.ID], {
        chat: jid(theirs),
        sender: jid(ACCOUNT.lid),
        receipt,
      })
      if (kind === 'private') await stored(ours, Info.ID, { delivery: 'read' })
    })

    test('a reply', async () => {
      const id = await fromBob({ conversation: 'Who is in?' })
      const { text, contextInfo } = (await send('Me', '--reply-to', id)).extendedTextMessage
      assert.deepEqual(
        [text, contextInfo.stanzaID, contextInfo.participant, textOf(contextInfo.quotedMessage)],
        ['Me', id, BOB.lid, 'Who is in?'],
      )
    })

    test('a mention', async () => {
      const { text, contextInfo } = (await send('Hello @Bob', '--mention', 'Bob'))
        .extendedTextMessage
      assert.deepEqual([text, contextInfo.mentionedJID], ['Hello @100000000000002', [BOB.lid]])
    })

    const size = { width: 4, height: 3 }
    /** @type {[string, Buffer, string[], string, object][]} */
    const files = [
      ['grey.png', IMAGE, ['Grey'], 'image', { caption: 'Grey', mimetype: 'image/png', ...size }],
      ['grey.mp4', VIDEO, ['Grey'], 'video', { caption: 'Grey', seconds: 3, ...size }],
      ['tune.ogg', VOICE, [], 'audio', { PTT: false, seconds: 2, mimetype: OPUS }],
      ['note.ogg', VOICE, ['--voice'], 'audio', { PTT: true, seconds: 2, mimetype: OPUS }],
      ['a.pdf', DOCUMENT, [], 'document', { fileName: 'a.pdf', mimetype: 'application/pdf' }],
      ['grey.webp', STICKER, ['--sticker'], 'sticker', { mimetype: 'image/webp', ...size }],
    ]
    for (const [name, file, words, kind, fields] of files) {
      test(`a file: ${name}`, async () => {
        writeFileSync(join(scratch, name), file)
        const message = await send('--file', join(scratch, name), ...words)
        assertHas(message[`${kind}Message`], fields)
        assert.deepEqual(await bob.download(message), file)
      })
    }

    test('a location', async () => {
      const { locationMessage } = await send('Gate', '--location', '52.5,-13.25')
      assertHas(locationMessage, { degreesLatitude: 52.5, degreesLongitude: -13.25, name: 'Gate' })
    })

    test('a contact', async () => {
      const { displayName, vcard } = (await send('--contact', ALICE.lid)).contactMessage
      assert.equal(displayName, ALICE.name)
      assert.match(vcard, new RegExp(`waid=${ALICE.number}`))
    })

    test('a reaction, and its removal', async () => {
      const id = await fromBob({ conversation: 'Done' })
      await wa('reactions', 'add', ours, id, '👍')
      const { Message } = await next('reactionMessage', it => it.key.ID === id && it.text === '👍')
      assert.equal(Message.reactionMessage.key.fromMe, false)
      await wa('reactions', 'remove', ours, id)
      await next('reactionMessage', it => it.key.ID === id && !it.text)
    })

    test('an edit, then a deletion', async () => {
      const { ID } = (await fromWa('Monday')).Info
      /** @type {(type: string) => Promise<any>} */
      const change = type => next('protocolMessage', it => it.key?.ID === ID && it.type === type)
      await wa('messages', 'edit', ours, ID, 'Tuesday')
      const { Info, Message } = await change('MESSAGE_EDIT')
      assert.deepEqual([textOf(Message.protocolMessage.editedMessage), Info.Edit], ['Tuesday', '1'])
      await wa('messages', 'delete', ours, ID, '--for-everyone', '--allow-dangerous')
      assert.equal((await change('REVOKE')).Info.Edit, '7')
    })

    test('a poll', async () => {
      const { id } = (await wa('polls', 'create', ours, 'When?', 'Now', 'Later')).item.message
      assertHas((await bob.message(id)).Message.pollCreationMessageV3, {
        name: 'When?',
        options: [{ optionName: 'Now' }, { optionName: 'Later' }],
        selectableOptionsCount: 1,
      })
    })

    test("a vote on Bob's poll", async () => {
      const { id } = await stored(ours, await bobsPoll(), { kind: 'poll' })
      await wa('polls', 'vote', ours, id, 'There')
      const vote = await next('pollUpdateMessage', it => it.pollCreationMessageKey.ID === id)
      const { selectedOptions } = await bob.call('decrypt_poll_vote', [received(vote)])
      assert.deepEqual(selectedOptions, [createHash('sha256').update('There').digest('base64')])
    })
  })
}

test('nothing went wrong on the way', async () => {
  await assertNoTrouble()
  assert.deepEqual(
    [own, bob].flatMap(device => device.events('UndecryptableMessage')),
    [],
  )
})
