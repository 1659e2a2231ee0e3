import { tagOf } from '../../protocol/identity.js';

/** An amount stays one word, so that "3" does not match "3.00". */
const WORD = /(?<![\p{L}\p{N}]|\d[.,])\d+[.,]\d\d(?![\p{L}\p{N}]|[.,]\d)|[\p{L}\p{N}]+/gu;
const LETTERS_THEN_DIGITS = /^(\p{L}+)(\d+)$/u;
const PREFIX_BYTES = 8;

/** The words of a text, without case, accents or punctuation. "Order3" has two. */
export function wordsOf(text: string): string[] {
  const plain = text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}|(?<=\p{L})['’](?=\p{L})/gu, '');
  return (plain.match(WORD) ?? []).flatMap(
    (word) => LETTERS_THEN_DIGITS.exec(word)?.slice(1) ?? word.replace(',', '.'),
  );
}

/** The same for every way of writing one id, as for "PO-007", "po 7" and "Po7". */
export function idFormOf(words: readonly string[]): string {
  return words
    .join('')
    .replaceAll('.', '')
    .replace(/(?<!\d)0+(?=\d)/g, '');
}

/** A name matches by its start. Anything with a digit must match whole. */
export function isName(word: string): boolean {
  return /^\p{L}+$/u.test(word);
}

/** Negative, so that it lies in no range of names. */
export function termOfId(idForm: string): string {
  return (BigInt(tagOf('search', idForm)) | (-1n << 63n)).toString();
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
