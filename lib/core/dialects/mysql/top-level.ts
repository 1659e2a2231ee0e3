import { codeOf } from '../statement-text.js';

/** As `codeOf`, and with spaces in place of all that stands between parentheses. */
export function topLevelOf(text: string): string {
  let depth = 0;
  return codeOf(text, 'mysql').replace(/[()]|[^()]+/g, (part) => {
    if (part === ')') depth--;
    const kept = depth === 0 ? part : ' '.repeat(part.length);
    if (part === '(') depth++;
    return kept;
  });
}

/** Splits outside parentheses, quotes and comments. `separator` is a global pattern. */
export function splitAt(separator: RegExp, text: string): string[] {
  const parts = [];
  let start = 0;
  for (const { index, 0: found } of topLevelOf(text).matchAll(separator)) {
    parts.push(text.slice(start, index).trim());
    start = index + found.length;
  }
  return [...parts, text.slice(start).trim()];
}

/** What is inside, if one pair of parentheses encloses all of `text`. */
export function enclosedIn(text: string): string | undefined {
  return /^\( *\)$/.test(topLevelOf(text)) ? text.slice(1, -1).trim() : undefined;
}
