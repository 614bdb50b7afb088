// @ts-check
// whatsmeow doing the work that benchmarks compare wa with, as a device of the simulator's account.
//
//   node bench-whatsmeow.js send                   the median call of 301, to the server's ack
//   node bench-whatsmeow.js backlog COUNT [GROUP]  from the first to the last of COUNT waiting messages
//
// It runs inside whatsmeow/fenced, and WA_SIM names the simulator. Each prints {"seconds": ...}.

import { setTimeout as sleep } from 'node:timers/promises'

import { ACCOUNT, BOB, assertNoTrouble, control, waitFor } from './lib/sim.js'
import { Whatsmeow, content, jid } from './lib/whatsmeow.js'

const status = async () => JSON.parse((await control('Status'))[0])

/** @type {Record<string, (device: Whatsmeow, ...words: string[]) => Promise<number>>} */
const jobs = {
  async send(device) {
    const times = []
    while (times.length < 301) {
      times.push(await device.time('send_message', [jid(BOB.lid), content({ conversation: 'hello' })]))
    }
    return times.sort((one, other) => one - other)[150]
  },

  async backlog(_device, count, chat) {
    await control({ Hold: 'Connections' })
    await control({ Fault: 'Disconnect' })
    const texts = Array.from({ length: Number(count) }, (_, n) => `Waiting message number${n} of the backlog`)
    await control({ Say: { from: BOB.name, chat, addressing: 'Lid', texts } })
    await control({ Release: 'Connections' })
    await waitFor('the first receipt', async () => (await status()).queued < texts.length)
    const start = performance.now()
    while ((await status()).queued > 0) await sleep(50)
    await assertNoTrouble()
    return (performance.now() - start) / 1000
  },
}

const [name, ...words] = process.argv.slice(2)
if (!Object.hasOwn(jobs, name)) {
  console.error('usage: bench-whatsmeow.js send | backlog COUNT [GROUP]')
  process.exit(2)
}
// Python is not told of messages, which would be its time and not whatsmeow's.
const device = await Whatsmeow.join(ACCOUNT, ['Connected'])
await waitFor('its history', async () => (await status()).queued === 0)
console.log(JSON.stringify({ seconds: await jobs[name](device, ...words) }))
device.close()
process.exit()
