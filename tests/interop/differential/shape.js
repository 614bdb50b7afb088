// @ts-check
// The shape of a write: a line for each tag, attribute and protobuf field in what a device sent.

import { proto } from 'baileys'

/**
 * @typedef {{ tag: string, attrs: Record<string, string>, children: Stanza[], bytes: string }} Stanza
 * @typedef {{ index: string[], value: string }} Patch
 * @typedef {{ stanzas: Stanza[], received: string[], own_copies: string[], patches: Patch[] }} Transcript
 */

/** Attributes that choose among a few meanings, so that their value is part of the shape. */
const CHOICES = new Set(
  'action addressing_mode decrypt-fail edit media mediatype name polltype state type v value'.split(
    ' ',
  ),
)

/**
 * Whether a person asked for this. The rest is upkeep, which the idle devices do meanwhile too.
 * @param {Stanza} stanza
 */
function isWrite({ tag, attrs, children: [request] }) {
  if (tag === 'message') return attrs.category !== 'peer'
  if (tag === 'receipt') return /^(read|played|server-error)/.test(attrs.type)
  if (tag !== 'iq') return tag === 'chatstate'
  if (attrs.xmlns === 'w:mex') return /newsletter_id|"text"/.test(String(decoded(request.bytes)))
  if (attrs.xmlns === 'w:sync:app:state') {
    return request.children.some(collection => collection.children[0]?.tag === 'patch')
  }
  return (
    attrs.type === 'set' && !['w:m', 'encrypt'].includes(attrs.xmlns) && request?.tag !== 'tokens'
  )
}

/** @param {string} base64 */
function decoded(base64) {
  return Buffer.from(base64, 'base64')
}

/**
 * @param {string} parent
 * @param {Stanza} stanza
 * @returns {Generator<string>}
 */
function* ofStanza(parent, { tag, attrs, children, bytes }) {
  // It comes and goes with new sessions, and the simulator checks that it does.
  if (tag === 'device-identity') return
  const path = `${parent}<${tag}${attrs.xmlns ? ` ${attrs.xmlns}` : ''}>`
  yield path
  for (const [name, value] of Object.entries(attrs)) {
    yield `${path} ${name}`
    // A cipher's type tells only how far its session has come.
    if (CHOICES.has(name) && !(tag === 'enc' && name === 'type')) yield `${path} ${name}=${value}`
  }
  if (bytes) yield `${path} has content`
  if (bytes && tag === 'plaintext') yield* ofMessage('post', bytes)
  if (bytes && tag === 'query') yield* ofFields('graphql', JSON.parse(String(decoded(bytes))))
  for (const child of children) yield* ofStanza(path, child)
}

/**
 * @param {string} path
 * @param {any} value A decoded protobuf, whose own properties are the fields that it had.
 * @returns {Generator<string>}
 */
function* ofFields(path, value) {
  if (Array.isArray(value)) {
    for (const item of value) yield* ofFields(path, item)
  } else if (typeof value !== 'object' || !value || value instanceof Uint8Array || 'low' in value) {
    yield path.endsWith('.type') ? `${path}=${value}` : path
  } else {
    for (const [name, field] of Object.entries(value)) yield* ofFields(`${path}.${name}`, field)
  }
}

/**
 * Forms that mean the same get one spelling, or the other clients would have little in common.
 * @param {string} path
 * @param {string} base64
 */
function* ofMessage(path, base64) {
  for (const line of ofFields(path, proto.Message.decode(decoded(base64)))) {
    yield line
      .replace(/\.(edited|ephemeral)Message\.message\./, '.')
      .replace(/\.conversation$/, '.extendedTextMessage.text')
      .replace('.pollCreationMessageV3.', '.pollCreationMessage.')
  }
}

/** @param {Transcript} transcript */
export function shapeOf({ stanzas, received, own_copies, patches }) {
  return new Set([
    ...stanzas.filter(isWrite).flatMap(stanza => [...ofStanza('', stanza)]),
    ...received.flatMap(message => [...ofMessage('message', message)]),
    ...own_copies.flatMap(message => [...ofMessage('own copy', message)]),
    ...patches.flatMap(({ index, value }) => [
      `patch ${index[0]} has an index of ${index.length}`,
      ...ofFields(`patch ${index[0]}`, proto.SyncActionValue.decode(decoded(value))),
    ]),
  ])
}

/**
 * The lines that every one of these shapes has.
 * @param {Set<string>[]} shapes
 */
export function common([first, ...others]) {
  return [...first].filter(line => others.every(shape => shape.has(line)))
}
