// @ts-check
// A linked whatsmeow, which whatsmeow/driver.py runs, and its only way to the simulator.

import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync } from 'node:fs'
import http from 'node:http'
import net from 'node:net'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import tls from 'node:tls'
import { fileURLToPath } from 'node:url'

import { scratch } from './peer.js'
import { control, simUrl, waitFor } from './sim.js'

/** @import { Person } from './sim.js' */

export const DRIVER = fileURLToPath(new URL('../whatsmeow/driver.py', import.meta.url))

// What JSON cannot hold, in the forms that the driver reads.

/** @type {(name: string, fields: object) => object} */
export const proto = (name, fields) => ({ proto: name, fields })
/** @type {(fields: object) => object} */
export const content = fields => proto('WAWebProtobufsE2E.Message', fields)
/** @type {(event: object) => object} */
export const received = event => proto('neonize.Message', event)
/** @type {(buffer: Buffer) => object} */
export const bytes = buffer => ({ bytes: buffer.toString('base64') })
/** @type {(kind: string, name: string) => object} */
export const choice = (kind, name) => ({ enum: kind, name })

/** @param {string} id */
export function jid(id) {
  const [User, Server] = id.split('@')
  return proto('neonize.JID', { User, Server, RawAgent: 0, Device: 0, Integrator: 0 })
}

/** @param {{ User: string, Server: string }} jid */
export const idOf = jid => `${jid.User}@${jid.Server}`

/**
 * Starts an HTTP proxy that ends TLS, and passes every connection to the simulator, whichever host
 * it was for.
 * @param {string} folder
 */
async function startProxy(folder) {
  const [key, certificate] = [join(folder, 'key.pem'), join(folder, 'certificate.pem')]
  const names = 'subjectAltName=DNS:web.whatsapp.com,DNS:mmg.whatsapp.net,IP:127.0.0.1'
  const request = 'req -x509 -nodes -days 1 -subj /CN=wa-sim -newkey rsa:2048'.split(' ')
  const output = ['-addext', names, '-keyout', key, '-out', certificate]
  execFileSync('openssl', [...request, ...output], { stdio: 'pipe' })

  const keys = { key: readFileSync(key), cert: readFileSync(certificate) }
  const inner = tls.createServer(keys, client => {
    const server = net.connect({ port: Number(simUrl().port), host: '127.0.0.1', noDelay: true })
    client.on('error', () => server.destroy())
    server.on('error', () => client.destroy())
    client.pipe(server).pipe(client)
  })
  const proxy = http.createServer().on('connect', (_request, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    inner.emit('connection', socket)
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  const { port } = /** @type {net.AddressInfo} */ (proxy.address())
  return { url: `http://127.0.0.1:${port}`, certificate }
}

export class Whatsmeow {
  /** @type {{ id?: number, event?: string, value?: any, error?: string, seconds?: number }[]} */
  #lines = []
  #calls = 0
  #driver

  /** @param {import('node:child_process').ChildProcessByStdio<any, any, null>} driver */
  constructor(driver) {
    this.#driver = driver
    createInterface(driver.stdout).on('line', line => this.#lines.push(JSON.parse(line)))
  }

  /**
   * Links a new device of `owner` by QR code, and waits until it has the app state.
   * @param {Person} owner
   * @param {string[]} events Those to report, in place of the usual ones.
   */
  static async join(owner, events = []) {
    const folder = mkdtempSync(join(scratch, 'whatsmeow-'))
    const proxy = await startProxy(folder)
    const [rootKey] = await control('RootKey')
    const driver = spawn('python3', [DRIVER, folder, proxy.url, rootKey, ...events], {
      env: { ...process.env, SSL_CERT_FILE: proxy.certificate },
      stdio: ['pipe', 'pipe', 'inherit'],
    })
    const device = new Whatsmeow(driver)
    await control({ Scan: { text: await device.event('QR'), account: owner.number } })
    await device.event('Connected')
    await waitFor('its name', async () => (await device.call('get_me')).PushName === owner.name)
    return device
  }

  close() {
    this.#driver.stdin.end()
  }

  /**
   * @param {string} what
   * @param {(line: { id?: number, event?: string, value?: any }) => unknown} matches
   */
  #line(what, matches) {
    return waitFor(what, () => {
      assert.equal(this.#driver.exitCode, null, `whatsmeow ended before ${what}`)
      return this.#lines.find(matches)
    })
  }

  /**
   * The first event of this name that `matches`, past or future.
   * @param {string} name
   * @param {(event: any) => unknown} matches
   */
  async event(name, matches = () => true) {
    return (await this.#line(name, line => line.event === name && matches(line.value))).value
  }

  /** @param {string} name */
  events(name) {
    return this.#lines.filter(line => line.event === name).map(line => line.value)
  }

  /**
   * The event of the message with this id, once whatsmeow has decrypted it.
   * @param {string} id
   */
  message(id) {
    return this.event('Message', event => event.Info.ID === id)
  }

  /**
   * Calls a method of neonize's client.
   * @param {string} method
   * @param {unknown[]} args
   * @param {Record<string, unknown>} named
   */
  async call(method, args = [], named = {}) {
    return (await this.#answer(method, args, named)).value
  }

  /**
   * How many seconds a method of neonize's client takes.
   * @param {string} method
   * @param {unknown[]} args
   */
  async time(method, args) {
    return Number((await this.#answer(method, args, {})).seconds)
  }

  /**
   * @param {string} method
   * @param {unknown[]} args
   * @param {Record<string, unknown>} named
   */
  async #answer(method, args, named) {
    const id = ++this.#calls
    this.#driver.stdin.write(`${JSON.stringify({ id, method, args, named })}\n`)
    const answer = await this.#line(`the answer to ${method}`, line => line.id === id)
    if (answer.error) throw new Error(answer.error)
    return answer
  }

  /**
   * @param {string} chat
   * @param {object} fields
   * @returns {Promise<string>} The message's id.
   */
  async send(chat, fields) {
    return (await this.call('send_message', [jid(chat), content(fields)])).ID
  }

  /**
   * Sends what one of neonize's `build_` methods makes.
   * @param {string} chat
   * @param {string} what
   * @param {unknown[]} args
   * @param {Record<string, unknown>} named
   */
  async sendBuilt(chat, what, args, named = {}) {
    return this.send(chat, await this.call(`build_${what}`, args, named))
  }

  /**
   * Sends a file whose builder in neonize needs ffmpeg, with the fields that whatsmeow asks for.
   * @param {string} chat
   * @param {'video' | 'audio' | 'sticker'} kind
   * @param {Buffer} file
   * @param {object} fields
   */
  async sendFile(chat, kind, file, fields) {
    const keys = { video: 'MediaVideo', audio: 'MediaAudio', sticker: 'MediaImage' }[kind]
    const upload = await this.call('upload', [bytes(file), choice('MediaType', keys)])
    const pointer = {
      URL: upload.url,
      directPath: upload.DirectPath,
      mediaKey: upload.MediaKey,
      fileEncSHA256: upload.FileEncSHA256,
      fileSHA256: upload.FileSHA256,
      fileLength: upload.FileLength,
    }
    return this.send(chat, { [`${kind}Message`]: { ...pointer, ...fields } })
  }

  /**
   * @param {string} chat
   * @param {any} poll The event of its message.
   * @param {string} option
   */
  vote(chat, poll, option) {
    return this.sendBuilt(chat, 'poll_vote', [proto('neonize.MessageInfo', poll.Info), [option]])
  }

  /** @param {object} message */
  async download(message) {
    return Buffer.from(await this.call('download_any', [content(message)]), 'base64')
  }
}
