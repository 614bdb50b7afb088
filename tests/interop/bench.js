// @ts-check
// Baileys doing the work that benchmarks compare wa with, as a device of the simulator's account.
//
//   node bench.js link FOLDER            links a device, and takes its first history
//   node bench.js send FOLDER ID TEXT    connects, sends, and ends at the server's ack
//   node bench.js backlog FOLDER COUNT   connects, and takes COUNT waiting messages
//   node bench.js idle FOLDER SECONDS    connects, and does nothing for that long
//
// WA_SIM names the simulator, and FOLDER holds the keys. Each prints one line of JSON.

import { setTimeout as sleep } from 'node:timers/promises'

import { generateMessageIDV2 } from 'baileys'

import { dial, link, next, synced } from './lib/link.js'
import { ACCOUNT, control, waitFor } from './lib/sim.js'

/** @import { WASocket } from 'baileys' */

/** @param {WASocket} socket */
const opened = socket => next(socket, 'connection.update', update => update.connection === 'open')
const drained = () =>
  waitFor('the last receipt', async () => JSON.parse((await control('Status'))[0]).queued === 0)

/** @type {Record<string, (socket: WASocket, ...words: string[]) => Promise<object>>} */
const jobs = {
  async link(socket) {
    await synced(socket)
    await drained()
    return { id: socket.user?.id }
  },

  async send(socket, chat, text) {
    await opened(socket)
    const messageId = generateMessageIDV2(socket.user?.id)
    const ack = socket.waitForMessage(messageId)
    await socket.sendMessage(chat, { text }, { messageId })
    const { attrs } = /** @type {import('baileys').BinaryNode} */ (await ack)
    if (attrs.error) throw new Error(`the server refused the message: ${attrs.error}`)
    return { id: messageId }
  },

  async backlog(socket, count) {
    const start = performance.now()
    let messages = 0
    await next(socket, 'messages.upsert', upsert => {
      messages += upsert.messages.filter(entry => entry.message?.conversation).length
      return messages >= Number(count)
    })
    const seconds = (performance.now() - start) / 1000
    await drained()
    return { messages, seconds }
  },

  async idle(socket, seconds) {
    await opened(socket)
    await sleep(Number(seconds) * 1000)
    return { rss_bytes: process.memoryUsage.rss() }
  },
}

const [name, folder, ...words] = process.argv.slice(2)
if (!Object.hasOwn(jobs, name) || !folder || words.length !== jobs[name].length - 1) {
  console.error(
    'usage: bench.js link FOLDER | send FOLDER ID TEXT | backlog FOLDER COUNT | idle FOLDER SECONDS',
  )
  process.exit(2)
}
if (name === 'link') await link(folder, ACCOUNT, 'qr')
const { socket, close } = await dial(folder)
const lost = next(socket, 'connection.update', update => update.connection === 'close')
const failure = lost.then(update => Promise.reject(update.lastDisconnect?.error))
console.log(JSON.stringify(await Promise.race([jobs[name](socket, ...words), failure])))
await close()
// Baileys leaves timers running.
process.exit()
