import { parseKey } from '../protocol/key.js';

const MAX_WORDS = 8;

/**
 * The ways in which an id that a person has typed may be stored, starting with the text itself.
 * The indexes hold hashes of exact values, so a search tries each of these in turn.
 */
export function spellingsOf(text: string): string[] {
  const bare = (parseKey(text) ?? text).replace(/^[#"'“‘\s]+|[."'”’\s]+$/g, '');
  const lower = bare.toLowerCase();
  const spellings = [
    text,
    bare,
    lower,
    bare.toUpperCase(),
    lower.replace(/(?<!\S)\p{L}/gu, (initial) => initial.toUpperCase()),
    // A provider's id, such as ch_3PxQ, whose prefix a phone's keyboard has capitalized.
    bare.replace(/^\p{L}+[_-]/u, (prefix) => prefix.toLowerCase()),
  ];
  return [...new Set(spellings)].filter(Boolean);
}

/** What may be an id in a phrase or link: each word, and all of them joined as in "PO-2". */
export function wordsOf(text: string): string[] {
  const words = text.split(/[\s,:/#?]+/).filter(Boolean);
  return words.length > 1 ? [...words.slice(-MAX_WORDS), words.join('-')] : [];
}
