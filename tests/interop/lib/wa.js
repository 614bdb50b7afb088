// @ts-check
// The sandbox's `wa`, and the chats that it shares with Baileys.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { isDeepStrictEqual, promisify } from 'node:util'

import { ACCOUNT, BOB, BOOK_CLUB, waitFor } from './sim.js'

/** Each chat's id, as `wa` sees it and as Bob's Baileys does. */
export const CHATS = [
  { kind: 'private', ours: BOB.lid, theirs: ACCOUNT.lid },
  { kind: 'group', ours: BOOK_CLUB, theirs: BOOK_CLUB },
]

/**
 * Runs `wa`, and returns its answer.
 * @param {string[]} words
 * @returns {Promise<any>}
 */
export async function wa(...words) {
  return JSON.parse((await promisify(execFile)('wa', [...words, '--json'])).stdout)
}

/**
 * Waits until `wa` lists a message with these fields, and returns it.
 * @param {string} chat
 * @param {string} id
 * @param {Record<string, unknown>} fields
 * @returns {Promise<any>}
 */
export async function stored(chat, id, fields) {
  /** @type {any} */
  let message
  const fits = async () => {
    const { items } = await wa('messages', 'list', chat, '--all')
    message = items.find((/** @type {{ id: string }} */ item) => item.id === id)
    return Object.entries(fields).every(([key, value]) => isDeepStrictEqual(message?.[key], value))
  }
  await waitFor(JSON.stringify(fields), fits).catch(error =>
    assert.fail(`${error.message}; wa has ${JSON.stringify(message)}`),
  )
  return message
}

/**
 * The voters' ids for each option of a poll, once there is one.
 * @param {string} chat
 * @param {string} id
 */
export function votes(chat, id) {
  return waitFor('a vote', async () => {
    /** @type {{ name: string, voters: { id: string }[] }[]} */
    const options = (await wa('polls', 'show', chat, id)).item.options
    const entries = options.map(({ name, voters }) => [name, voters.map(voter => voter.id)])
    return options.some(({ voters }) => voters.length > 0) && Object.fromEntries(entries)
  })
}
