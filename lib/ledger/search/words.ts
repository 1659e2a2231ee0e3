import { tagOf } from '../../protocol/identity.js';

const AMOUNT = /\d+[.,]\d\d|\d{1,3}(?:(?:,\d{3})+\.|(?:\.\d{3})+,)\d\d/.source;
/** An amount stays one word, so that "3" does not match "3.00". */
const WORD = new RegExp(
  String.raw`(?<![\p{L}\p{N}]|\d[.,])(?:${AMOUNT})(?![\p{L}\p{N}]|[.,]\d)|[\p{L}\p{N}]+`,
  'gu',
);
const LETTERS_THEN_DIGITS = /^(\p{L}+)(\d+)$/u;
const LEADING_ZEROS = /(?<!\d)0+(?=\d)/g;
const PREFIX_BYTES = 8;

/** Letters that Unicode does not split into a plain one and an accent. */
const PLAIN_LETTERS: Partial<Record<string, string>> = {
  æ: 'ae',
  ð: 'd',
  đ: 'd',
  ħ: 'h',
  ı: 'i',
  ł: 'l',
  ŋ: 'n',
  ø: 'o',
  œ: 'oe',
  ß: 'ss',
  þ: 'th',
  ŧ: 't',
  ς: 'σ',
};

/** The words of a text, without case, accents or punctuation. "Order3" has two. */
export function wordsOf(text: string): string[] {
  const plain = text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .replace(/(?<=\p{L})['’ʼʻ](?=\p{L})/gu, '')
    .replace(/\P{ASCII}/gu, (letter) => PLAIN_LETTERS[letter] ?? letter);
  return (plain.match(WORD) ?? []).flatMap(
    (word) =>
      LETTERS_THEN_DIGITS.exec(word)?.slice(1) ??
      word.replace(/[.,](?=\d{3})/g, '').replace(',', '.'),
  );
}

/** An id without its punctuation: the same for "PO-007", "po 7" and "Po7". */
export function idFormOf(words: readonly string[]): string {
  return words.join('').replaceAll('.', '').replace(LEADING_ZEROS, '');
}

/** An id with its numbers kept apart: the same for "2026-0042" and "2026 42", but not "202642". */
export function groupedFormOf(words: readonly string[]): string {
  return words
    .join('.')
    .replace(LEADING_ZEROS, '')
    .replace(/(?<!\d)\.|\.(?!\d)/g, '');
}

export function isAmount(word: string): boolean {
  return word.includes('.');
}

/** A name matches by its start. Anything with a digit must match whole. */
export function isName(word: string): boolean {
  return /^\p{L}+$/u.test(word);
}

/** For each name of a text, that name and those that follow it with no number between. */
export function namesOf(words: readonly string[]): string[][] {
  const names: string[][] = [];
  let following: string[] = [];
  for (const word of words.toReversed()) {
    following = isName(word) ? [word, ...following] : [];
    if (following.length > 0) names.unshift(following);
  }
  return names;
}

/** Negative, so that it lies in no range of names. */
function termOfId(idForm: string): string {
  return (BigInt(tagOf('search', idForm)) | (-1n << 63n)).toString();
}

/** The terms of both forms of an id. They differ only if a later number of it starts with a zero. */
export function termsOfId(words: readonly string[]): string[] {
  const forms = new Set([idFormOf(words), groupedFormOf(words).replaceAll('.', '')]);
  return [...forms].map(termOfId);
}

/** The term of a name, and the highest term of the names that start with it. */
export function termsOfName(name: string): [own: string, highest: string] {
  const padded = (fill: number): string => {
    const bytes = Buffer.alloc(PREFIX_BYTES, fill);
    Buffer.from(name).copy(bytes);
    return (bytes.readBigUInt64BE() >> 1n).toString();
  };
  return [padded(0), padded(0xff)];
}
