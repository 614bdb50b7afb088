// @ts-check
// A linked Baileys that remembers every event, for tests to wait on.

import assert from 'node:assert/strict'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

import { dial, link, synced } from './link.js'
import { waitFor } from './sim.js'

/** @import { AnyMessageContent, BaileysEventMap, MiscMessageGenerationOptions, WASocket } from 'baileys' */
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
}
