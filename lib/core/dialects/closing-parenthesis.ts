/** Where the parenthesis that opened just before `start` closes. */
export function closingParenthesis(code: string, start: number): number {
  let depth = 1;
  let at = start;
  for (; at < code.length; at++) {
    if (code[at] === '(') depth++;
    if (code[at] === ')' && --depth === 0) break;
  }
  return at;
}
