// @ts-check
// Connecting Baileys to the simulator, and linking it to a person's phone.

import { makeCacheableSignalKeyStore, makeWASocket, useMultiFileAuthState } from 'baileys'
import { DEFAULT_CONNECTION_CONFIG, DisconnectReason, WA_CERT_DETAILS } from 'baileys'

import { control, simUrl, uploadAgent } from './sim.js'

/** @import { BaileysEventMap, WASocket } from 'baileys' */
/** @import { Person } from './sim.js' */

const logger = DEFAULT_CONNECTION_CONFIG.logger
logger.level = process.env.BAILEYS_LOG ?? 'silent'
// libsignal prints whole sessions, keys included, whenever it replaces one.
console.info = console.warn = () => {}

/**
 * Starts a connection with the keys in `folder`. Baileys checks the server's certificates, against
 * the simulator's root key.
 * @param {string} folder
 */
export async function dial(folder) {
  WA_CERT_DETAILS.PUBLIC_KEY = Buffer.from((await control('RootKey'))[0], 'hex')
  const { state, saveCreds } = await useMultiFileAuthState(folder)
  const socket = makeWASocket({
    waWebSocketUrl: `ws://${simUrl().host}/ws/chat`,
    fetchAgent: uploadAgent,
    auth: { creds: state.creds, keys: makeCacheableSignalKeyStore(state.keys, logger) },
    appStateMacVerification: { patch: true, snapshot: true },
    logger,
  })
  socket.ev.on('creds.update', saveCreds)
  const close = async () => {
    await socket.end(undefined)
    await saveCreds()
  }
  return { socket, close }
}

/**
 * The next event of this name that `matches`.
 * @template {keyof BaileysEventMap} Name
 * @param {WASocket} socket
 * @param {Name} name
 * @param {(event: BaileysEventMap[Name]) => unknown} matches
 * @returns {Promise<BaileysEventMap[Name]>}
 */
export function next(socket, name, matches) {
  return new Promise(resolve => socket.ev.on(name, event => matches(event) && resolve(event)))
}

/**
 * Links a new device of `owner`, with its keys in `folder`. The next connection is its first login.
 * @param {string} folder
 * @param {Person} owner
 * @param {'qr' | 'code'} method
 */
export async function link(folder, owner, method) {
  const { socket, close } = await dial(folder)
  const ended = next(socket, 'connection.update', update => update.connection === 'close')
  const shown = next(socket, 'connection.update', update => update.qr)
  const { qr, lastDisconnect } = await Promise.race([shown, ended])
  if (!qr) throw lastDisconnect?.error
  if (method === 'qr') {
    await control({ Scan: { text: qr, account: owner.number } })
  } else {
    const answered = new Promise(resolve => socket.ws.on('CB:iq,,link_code_companion_reg', resolve))
    const code = await socket.requestPairingCode(owner.number)
    await answered
    await control({ EnterCode: { code } })
  }
  const error = /** @type {import('@hapi/boom').Boom} */ ((await ended).lastDisconnect?.error)
  if (error.output.statusCode !== DisconnectReason.restartRequired) throw error
  await close()
}

/**
 * Resolves when a first login has taken the history and the app state.
 * @param {WASocket} socket
 */
export function synced(socket) {
  return next(socket, 'creds.update', creds => creds.accountSyncCounter)
}
