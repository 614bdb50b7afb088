// @ts-check
// The simulator that WA_SIM names, and the only place that this process can reach.

import assert from 'node:assert/strict'
import https from 'node:https'
import net from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'

export const ACCOUNT = person('Robin Owner', 0)
export const ALICE = person('Alice Example', 1)
export const BOB = person('Bob Sample', 2)
export const STRANGER = person('Casey Stranger', 9)
export const BOOK_CLUB = '120363000000000001@g.us'

/** @typedef {ReturnType<typeof person>} Person */

/**
 * @param {string} name
 * @param {number} digit
 */
function person(name, digit) {
  const number = `1555010000${digit}`
  return { name, number, pn: `${number}@s.whatsapp.net`, lid: `10000000000000${digit}@lid` }
}

export function simUrl() {
  assert(process.env.WA_SIM, 'WA_SIM is not set; run this inside `wa-sim sandbox`')
  const url = new URL(process.env.WA_SIM)
  assert.equal(url.hostname, '127.0.0.1', 'WA_SIM must be on loopback')
  return url
}

// Baileys downloads over https, from WhatsApp's own host unless a message names another.
const realFetch = globalThis.fetch
/** @type {typeof realFetch} */
const redirected = (url, options) => {
  const { pathname, search } = new URL(String(url))
  return realFetch(simUrl().origin + pathname + search, options)
}
globalThis.fetch = redirected

/** Takes Baileys' uploads to the simulator, without TLS. */
export const uploadAgent = new https.Agent()
uploadAgent.createConnection = () => net.connect(Number(simUrl().port), simUrl().hostname)

/**
 * Makes a request of tests/sim/src/control.rs, and returns the lines of the answer.
 * @param {string | object} request
 */
export async function control(request) {
  const response = await realFetch(new URL('/control', simUrl()), {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(request),
  })
  const text = await response.text()
  assert(response.ok, text)
  return text.split('\n').slice(0, -1)
}

/**
 * Waits for `find` to return something, for at most a minute.
 * @template T
 * @param {string} what
 * @param {() => T | Promise<T>} find
 * @returns {Promise<NonNullable<T>>}
 */
export async function waitFor(what, find) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const found = await find()
    if (found) return found
  }
  assert.fail(`gave up waiting for ${what}; problems: ${await control('Problems')}`)
}

/** The simulator knew every stanza, and no client asked for a message again. */
export async function assertNoTrouble() {
  assert.deepEqual(await control('Problems'), [])
  assert.deepEqual(
    (await control('Wire')).filter(line => line.includes('"type":"retry"')),
    [],
  )
}
