import { closingParenthesis } from '../closing-parenthesis.js';
import { codeOf } from '../statement-text.js';
import { enclosedIn, splitAt, topLevelOf } from './top-level.js';

/** A table that a query reads. */
export interface Source {
  readonly table: string;
  readonly alias: string;
  /** The query has rows even where this table has none. */
  readonly isOptional: boolean;
  readonly on: string;
}

export interface QueryParts {
  /** Empty if it reads only subqueries, or nothing. */
  readonly sources: readonly Source[];
  readonly where: string;
}

/** `column = a` or `column IN (a, b)`. */
export interface Comparison {
  readonly column: string;
  readonly others: readonly string[];
}

const keyword = (words: string): RegExp => new RegExp(`(?<![\\w$.@])(?:${words})(?![\\w$])`, 'gi');
const [FROM, WHERE, ON] = [keyword('FROM'), keyword('WHERE'), keyword('ON')];
const [AND, OR] = [keyword('AND'), keyword('OR')];
const AFTER_WHERE = keyword(String.raw`(?:GROUP|ORDER)\s+BY|HAVING|LIMIT`);
const BEFORE_JOIN = /(?=\b(?:LEFT|INNER)\s+JOIN\b)|(?=\bJOIN\b)(?<!\b(?:LEFT|INNER)\s+)/gi;
const OTHER_JOIN = /,|\b(?:RIGHT|CROSS|NATURAL|OUTER|STRAIGHT_JOIN|USING)\b/i;
const SOURCE = /^(?:(?:(LEFT)\s+|INNER\s+)?JOIN\s+)?([\w`.]+)(?:\s+(?:AS\s+)?([\w`]+))?$/i;
const ONE_SUBQUERY = /^\( *\)\s*(?:AS\s+)?[\w$]+$/i;
/** Beside one of these, an AND does not mean that both of its sides hold. */
const BINDS_LESS = /\b(?:BETWEEN|CASE|XOR)\b|\|\||:=/i;
const COMPARISON = /^([\w`.]+)(?:\s*=\s*([\w`.'-]+)|\s+IN\s*\(([\w\s,'-]+)\))$/i;

/** The parts of each query and subquery, or `undefined` for one whose form is not known here. */
export function queriesIn(text: string): (QueryParts | undefined)[] {
  if (/\/\*M?!/.test(text)) return [undefined];
  const code = codeOf(text, 'mysql').replace(/;\s*$/, '');
  return [...code.matchAll(/\bSELECT\b/gi)].map(({ index }) =>
    partsOf(text.slice(index, closingParenthesis(code, index))),
  );
}

/** Whether every row that meets `condition` meets some comparison that `accepts` takes. */
export function implies(condition: string, accepts: (comparison: Comparison) => boolean): boolean {
  if (BINDS_LESS.test(topLevelOf(condition))) return false;
  const holds = (term: string): boolean => {
    const inner = enclosedIn(term);
    if (inner !== undefined) return !/^SELECT\b/i.test(inner) && implies(inner, accepts);
    const [, column, other, list = ''] = COMPARISON.exec(term) ?? [];
    const others = (other ?? list).split(',').map((each) => each.trim());
    return column !== undefined && accepts({ column, others });
  };
  return splitAt(OR, condition).every((branch) => splitAt(AND, branch).some(holds));
}

function partsOf(query: string): QueryParts | undefined {
  const [, body, ...more] = splitAt(FROM, query);
  if (body === undefined) return { sources: [], where: '' };
  const [from = '', where = ''] = splitAt(WHERE, splitAt(AFTER_WHERE, body)[0] ?? '');
  if (more.length > 0 || OTHER_JOIN.test(topLevelOf(from))) return undefined;
  if (/^\(\s*SELECT\b/i.test(from) && ONE_SUBQUERY.test(topLevelOf(from).trimEnd())) {
    return { sources: [], where };
  }
  const sources = splitAt(BEFORE_JOIN, from).map(sourceOf);
  return sources.every((source) => source !== undefined) ? { sources, where } : undefined;
}

function sourceOf(text: string, position: number): Source | undefined {
  const [head = '', ...conditions] = splitAt(ON, text);
  const [, left, table, alias = table] = SOURCE.exec(head) ?? [];
  if (!table || !alias || conditions.length !== Math.min(position, 1)) return undefined;
  return { table, alias: alias.replaceAll('`', ''), isOptional: !!left, on: conditions[0] ?? '' };
}
