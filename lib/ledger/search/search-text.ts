import { parseKey } from '../../protocol/key.js';
import { wordsOf } from './words.js';

const MAX_WORDS = 16;
const MAX_LENGTH = 500;

/** Some of a search's words, from `start` up to `end`, as they were typed. */
export interface Phrase {
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

export interface SearchText {
  readonly words: string[];
  /** What may be one id: the whole text, and each part between spaces or slashes. */
  readonly phrases: Phrase[];
  /** It has more words than a search takes. */
  readonly isCut: boolean;
}

export function parseSearch(given: string): SearchText {
  const text = given.replaceAll('\0', '').trim();
  // A link to an operation's page stands for the id at its end.
  const linked = /^https?:\/\/\S*\/([0-9a-f]{32})(#\S*)?$/.exec(text)?.[1];
  const kept = linked ?? text.slice(0, MAX_LENGTH);
  const words: string[] = [];
  const phrases: Phrase[] = [];
  let isCut = !linked && text.length > MAX_LENGTH;
  for (const part of kept.split(/[\s/]+/)) {
    const start = words.length;
    const own = wordsOf(part);
    if (start + own.length > MAX_WORDS) isCut = true;
    else if (own.length > 0) phrases.push({ text: part, start, end: words.push(...own) });
  }
  if (words.length > 0 && phrases.length !== 1)
    phrases.push({ text: kept, start: 0, end: words.length });
  return { words, phrases, isCut };
}

/**
 * The ways in which a typed id may be stored. Keys, and entries that are not indexed yet, are found
 * only by a hash of their exact text, so a search tries each of these.
 */
export function spellingsOf(text: string): string[] {
  const bare = (parseKey(text) ?? text).replace(/^[#"'“‘(\s]+|[.,;:"'”’)\s]+$/g, '');
  const lower = bare.toLowerCase();
  const joined = ['-', '_', ''].map((separator) => lower.replace(/\s+/g, separator));
  const spellings = [
    text,
    bare,
    lower.replace(/(?<!\S)\p{L}/gu, (initial) => initial.toUpperCase()),
    // A provider's id, such as ch_3PxQ, whose prefix a phone's keyboard has capitalized.
    bare.replace(/^\p{L}+[_-]/u, (prefix) => prefix.toLowerCase()),
    ...[lower, ...joined].flatMap((each) => [each, each.toUpperCase()]),
  ];
  return [...new Set(spellings)].filter(Boolean);
}
