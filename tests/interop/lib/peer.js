// @ts-check
// A linked Baileys that remembers every event, for tests to wait on.

import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

import { aesEncryptGCM, decryptPollVote, getAggregateVotesInPollMessage } from 'baileys'
import { hmacSign, jidNormalizedUser, proto, sha256 } from 'baileys'

import { dial, link, synced } from './link.js'
import { waitFor } from './sim.js'

/** @import { AnyMessageContent, BaileysEventMap, MiscMessageGenerationOptions, WAMessage, WASocket } from 'baileys' */
/** @import { Person } from './sim.js' */

/** Holds keys and files until the process ends. */
export const scratch = mkdtempSync(join(tmpdir(), 'wa-interop-'))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))

export class Peer {
  /** @type {Partial<BaileysEventMap>[]} */
  #batches = []

  /** @param {{ socket: WASocket, close: () => Promise<void> }} connection */
  constructor({ socket, close }) {
    this.socket = socket
    this.close = close
    socket.ev.process(batch => void this.#batches.push(batch))
  }

  /**
   * @param {Person} owner
   * @param {'qr' | 'code'} method
   */
  static async join(owner, method) {
    const folder = mkdtempSync(join(scratch, 'keys-'))
    await link(folder, owner, method)
    const peer = new Peer(await dial(folder))
    await synced(peer.socket)
    return peer
  }

  /**
   * @template {keyof BaileysEventMap} Name
   * @param {Name} name
   * @returns {BaileysEventMap[Name][]}
   */
  events(name) {
    return /** @type {BaileysEventMap[Name][]} */ (
      this.#batches.map(batch => batch[name]).filter(Boolean)
    )
  }

  messages() {
    return this.events('messages.upsert').flatMap(upsert => upsert.messages)
  }

  /**
   * The message with this id, once Baileys has decrypted it.
   * @param {string} id
   */
  async message(id) {
    const found = await waitFor(`message ${id}`, () => this.messages().find(m => m.key.id === id))
    assert(found.message, `Baileys cannot read ${id}: ${found.messageStubParameters}`)
    return { ...found, message: found.message }
  }

  /**
   * @param {string} chat
   * @param {AnyMessageContent} content
   * @param {MiscMessageGenerationOptions} [options]
   */
  async send(chat, content, options) {
    const sent = await this.socket.sendMessage(chat, content, options)
    assert(sent?.key.id)
    return { ...sent, id: sent.key.id }
  }

  /**
   * Baileys can read a vote but not write one, so this is the reverse of its `decryptPollVote`.
   * @param {WAMessage} poll
   * @param {string} option
   */
  async vote(poll, option) {
    const context = this.#pollContext(poll, jidNormalizedUser(this.socket.user?.lid))
    const { pollMsgId, pollCreatorJid, pollEncKey, voterJid } = context
    const purpose = Buffer.from(`${pollMsgId}${pollCreatorJid}${voterJid}Poll Vote\x01`)
    const key = hmacSign(purpose, hmacSign(pollEncKey, Buffer.alloc(32)))
    const choice = { selectedOptions: [sha256(Buffer.from(option))] }
    const plain = proto.Message.PollVoteMessage.encode(choice).finish()
    const encIv = randomBytes(12)
    const encPayload = aesEncryptGCM(plain, key, encIv, Buffer.from(`${pollMsgId}\0${voterJid}`))
    const vote = { encPayload, encIv }
    assert.deepEqual(decryptPollVote(vote, context).selectedOptions, choice.selectedOptions)
    const pollUpdateMessage = {
      pollCreationMessageKey: poll.key,
      vote,
      senderTimestampMs: Date.now(),
    }
    await this.socket.relayMessage(String(poll.key.remoteJid), { pollUpdateMessage }, {})
  }

  /**
   * The options that `voter` chose, once their vote has come.
   * @param {WAMessage} poll
   * @param {Person} voter
   */
  async choices(poll, voter) {
    const isVote = (/** @type {WAMessage} */ { message }) =>
      message?.pollUpdateMessage?.pollCreationMessageKey?.id === poll.key.id
    const { key, message } = await waitFor('a vote', () => this.messages().find(isVote))
    const sealed = message?.pollUpdateMessage?.vote ?? {}
    const vote = decryptPollVote(sealed, this.#pollContext(poll, voter.lid))
    const pollUpdates = [{ pollUpdateMessageKey: key, vote }]
    const tally = getAggregateVotesInPollMessage({ message: poll.message, pollUpdates })
    return tally.filter(option => option.voters.length > 0).map(option => option.name)
  }

  /**
   * @param {WAMessage} poll
   * @param {string} voterJid
   */
  #pollContext({ key, message }, voterJid) {
    const creator = key.fromMe ? this.socket.user?.lid : key.participant || key.remoteJid
    const pollEncKey = message?.messageContextInfo?.messageSecret
    assert(creator && key.id && pollEncKey)
    return { pollMsgId: key.id, pollCreatorJid: jidNormalizedUser(creator), pollEncKey, voterJid }
  }
}
