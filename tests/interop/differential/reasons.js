// @ts-check
// Why wad leaves out something that the other clients send.

/**
 * A reason covers the `lines` of the cases whose titles match `cases`. One that covers nothing fails.
 * @type {{ cases: RegExp, lines: RegExp, why: string }[]}
 */
export const REASONS = [
  {
    cases: /^polls vote, in private$/,
    lines: /^<message> peer_recipient_pn$/,
    why: 'whatsmeow puts it on every message to a LID. Baileys never does, and whatsapp-rust cannot.',
  },
  {
    cases: /^messages send, location$/,
    lines: /^<message> type=text$/,
    why: 'Neither has a rule for a place. whatsapp-rust calls it media, after WhatsApp Web.',
  },
  {
    cases: /^messages unpin$/,
    lines: /\.messageSecret$|<reporting>/,
    why: 'Baileys gives a pin a secret, and now and then a token of its padding. whatsmeow does not.',
  },
  {
    cases: /^messages (un)?star$/,
    lines: /<collection> name=regular_low$/,
    why: "wad keeps stars in regular_high, as whatsmeow's BuildStar does.",
  },
]

/**
 * The write commands without a case, each with why no other client can do it.
 * @type {Record<string, string>}
 */
export const WITHOUT_A_CASE = {}
