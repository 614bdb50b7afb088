// @ts-check
// Small, valid files to send.

import { crc32, deflateSync } from 'node:zlib'

export const DOCUMENT = Buffer.from('%PDF-1.4\n%%EOF\n')
/** Grey, 4 pixels wide and 3 high. */
export const IMAGE = png(4, 3)
/** The marks that start and end a JPEG, which is all that the simulator looks at. */
export const JPEG = Buffer.from('ffd8ffd9', 'hex')
/** Two seconds of silence. */
export const VOICE = opus(2)
/** The headers of a film of three seconds, 4 pixels wide and 3 high. */
export const VIDEO = mp4(3, 4, 3)
/** The picture of IMAGE as a lossless WebP. */
export const STICKER = Buffer.from(
  '524946461e000000574542505650384c110000002f038000000750c00216b0ff8188e87f0000',
  'hex',
)

/**
 * @param {number} seconds
 * @param {number} width
 * @param {number} height
 */
function mp4(seconds, width, height) {
  /** @type {(tag: string, ...parts: Buffer[]) => Buffer} */
  const box = (tag, ...parts) => {
    const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(tag), ...parts])
    bytes.writeUInt32BE(bytes.length)
    return bytes
  }
  const [movie, track] = [Buffer.alloc(100), Buffer.alloc(84)]
  movie.writeUInt32BE(1000, 12)
  movie.writeUInt32BE(seconds * 1000, 16)
  // An upright matrix and the size, all in fixed point.
  track.writeUInt16BE(1, 40)
  track.writeUInt16BE(1, 56)
  track.writeUInt16BE(width, 76)
  track.writeUInt16BE(height, 80)
  return Buffer.concat([
    box('ftyp', Buffer.from('isom\0\0\0\0isom')),
    box('moov', box('mvhd', movie), box('trak', box('tkhd', track))),
  ])
}

/**
 * @param {number} width
 * @param {number} height
 */
function png(width, height) {
  /** @type {(type: string, data: Buffer) => Buffer} */
  const chunk = (type, data) => {
    const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)])
    bytes.writeUInt32BE(data.length)
    bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4)
    return bytes
  }
  const row = Buffer.alloc(1 + width, 128).fill(0, 0, 1)
  return Buffer.concat([
    Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
    chunk('IHDR', Buffer.from([0, 0, 0, width, 0, 0, 0, height, 8, 0, 0, 0, 0])),
    chunk('IDAT', deflateSync(Buffer.concat(Array(height).fill(row)))),
    chunk('IEND', Buffer.alloc(0)),
  ])
}

/** @param {number} seconds */
function opus(seconds) {
  const mono48k = [1, 1, 0, 0, 0x80, 0xbb, 0, 0, 0, 0, 0]
  const silent20ms = Buffer.from([0xf8, 0xff, 0xfe])
  const [first, last] = [2, 4]
  return Buffer.concat([
    oggPage(0, first, 0, [Buffer.concat([Buffer.from('OpusHead'), Buffer.from(mono48k)])]),
    oggPage(1, 0, 0, [Buffer.concat([Buffer.from('OpusTags'), Buffer.alloc(8)])]),
    oggPage(2, last, seconds * 48_000, Array(seconds * 50).fill(silent20ms)),
  ])
}

/**
 * @param {number} sequence
 * @param {number} flags
 * @param {number} samples How many the stream has up to the end of this page.
 * @param {Buffer[]} packets
 */
function oggPage(sequence, flags, samples, packets) {
  const lengths = Buffer.from([packets.length, ...packets.map(packet => packet.length)])
  const page = Buffer.concat([Buffer.from('OggS'), Buffer.alloc(22), lengths, ...packets])
  page[5] = flags
  page.writeUInt32LE(samples, 6)
  page.writeUInt32LE(sequence, 18)
  // Ogg's checksum is not zlib's: it takes the high bit first.
  let sum = 0
  for (const byte of page) {
    sum ^= byte << 24
    for (let bit = 0; bit < 8; bit++) sum = (sum << 1) ^ (sum < 0 ? 0x04c11db7 : 0)
  }
  page.writeInt32LE(sum, 22)
  return page
}
