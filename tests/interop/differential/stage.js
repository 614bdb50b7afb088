// @ts-check
// Baileys and whatsmeow as devices of the sandbox's account, and things for a write to act on.

import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { Peer, scratch } from '../lib/peer.js'
import { ACCOUNT, BOB, control, waitFor } from '../lib/sim.js'
import { stored, wa } from '../lib/wa.js'
import { Whatsmeow } from '../lib/whatsmeow.js'

/** @import { Person } from '../lib/sim.js' */

/**
 * One write, as each client does it. A client is left out if it has no way to.
 * @typedef {object} Case
 * @property {string} command
 * @property {string} [variant]
 * @property {() => Promise<any>} [arrange] Runs before each client's turn, which gets its result.
 * @property {(it: any) => string[]} wa The words after the command.
 * @property {(it: any) => Promise<unknown>} [baileys]
 * @property {(it: any) => Promise<unknown>} [whatsmeow]
 */

export const baileys = await Peer.join(ACCOUNT, 'qr')
export const { socket } = baileys
export const whatsmeow = await Whatsmeow.join(ACCOUNT)

/**
 * @param {string} name
 * @param {Buffer} bytes
 */
export function file(name, bytes) {
  writeFileSync(join(scratch, name), bytes)
  return join(scratch, name)
}

/**
 * A message in each client's form, once all have it.
 * @param {string} chat
 * @param {string} id
 */
export async function everywhere(chat, id) {
  await stored(chat, id, { id })
  const message = await baileys.message(id)
  // Baileys gives a private message an empty participant, and would send that back.
  const key = { ...message.key, participant: message.key.participant || undefined }
  return { id, key, message: { ...message, key }, event: await whatsmeow.message(id) }
}

/**
 * A new message from a phone.
 * @param {Person} author
 * @param {string} chat
 */
export async function said(author, chat) {
  const named = author === ACCOUNT || chat.endsWith('@g.us') ? chat : null
  const Say = { from: author.number, chat: named, addressing: 'Lid', texts: ['Earlier'] }
  return everywhere(chat, (await control({ Say }))[0])
}

/** A new file from Bob's phone. */
export function attached() {
  const words = ['say', '--from', BOB.number, '--file', file('bill.txt', Buffer.from('Paid'))]
  return everywhere(BOB.lid, execFileSync('wa-sim', words, { encoding: 'utf8' }).trim())
}

/**
 * A new group's `id` and `link`.
 * @param {Person} creator
 * @param {Person[]} members
 */
export async function group(creator, members) {
  const numbers = members.map(member => member.number)
  const CreateGroup = { creator: creator.number, subject: 'Chess', members: numbers }
  const made = JSON.parse((await control({ CreateGroup }))[0])
  if (creator === ACCOUNT) {
    await waitFor('the group', () => wa('chats', 'show', made.id).catch(() => undefined))
  }
  return made
}

/**
 * A new channel's `id` and `link`.
 * @param {Person} owner
 */
export async function channel(owner) {
  return JSON.parse((await control({ CreateChannel: { owner: owner.number, name: 'News' } }))[0])
}
