import { closingParenthesis } from '../closing-parenthesis.js';
import { queryAsText, type PgClient } from '../postgres/pg-client.js';
import { codeOf, mayWrite } from '../statement-text.js';
import {
  callsIn,
  type SettingChange,
  type SettingChanges,
  type SettingsDialect,
  type SettingValue,
} from './settings-dialect.js';

const COMMAND = /(?:^|;)\s*(?:SET|RESET)\s+/gi;
/** In a routine, a command may also follow a keyword, or stand in a string for `EXECUTE`. */
const COMMAND_IN_ROUTINE =
  /(?:[;'$]|\b(?:BEGIN|THEN|ELSE|LOOP))\s*(?:SET|RESET)\s+(?=[\w"%]|'\s*\|\|)/gi;
const TARGET =
  /^\s*(?:(LOCAL)\s+|SESSION\s+(?!AUTHORIZATION\b))?(TIME\s+ZONE|SESSION\s+AUTHORIZATION|[\w$."%]+)/i;
const SET_CONFIG = /\bset_config\s*\(/gi;
const FIRST_ARGUMENT = /^\s*(?:E?'+([^']*)'+|\$(\d+))(?:::\w+)?\s*,/i;
const LAST_ARGUMENT = /,\s*(?:\$(\d+)|'*(\w+)'*)(?:::\w+)?\s*$/;
const FALSE = /^(?:false|f|off|no|n|0)$/i;
const NAME = /^[a-z_][\w$]*(?:\.[a-z_][\w$]*)*$/;

/** The settings that a command of its own syntax changes. */
const ALIASES = new Map([
  ['time zone', ['timezone']],
  ['schema', ['search_path']],
  ['names', ['client_encoding']],
  ['session authorization', ['session_authorization', 'role']],
]);
/** These belong to the transaction as a whole, or are the module's own. */
const NOT_FOLLOWED =
  /^(?:transaction(?:_isolation|_read_only|_deferrable)?|constraints|characteristics|seed|idle_in_transaction_session_timeout|client_connection_check_interval)$/;

const DEFINITIONS = `SELECT pg_get_functiondef(routine.oid) AS definition
  FROM pg_catalog.pg_proc AS routine JOIN pg_catalog.pg_language AS language ON language.oid = prolang
  WHERE lower(proname) = $1 AND lanname NOT IN ('internal', 'c') AND prokind IN ('f', 'p')
    AND pronamespace <> 'pg_catalog'::regnamespace`;

/** A change as the text gives it, with no name where that is computed. */
type Found = Partial<SettingChange>;

export const postgresSettings: SettingsDialect<PgClient> = {
  rollsBack: true,
  inExpression: /set_config/i,

  changesOf(text, values) {
    const code = codeOf(text, 'postgres');
    if (/^\s*DO\b/i.test(code)) return changesOfRoutine(text);
    if (/^\s*ROLLBACK\b/i.test(code)) return { named: [], resetsAny: 'local', calls: [] };
    const found = [...commands(text, code, COMMAND), ...setConfigs(text, code, values)];
    const mayCall = /^\s*(?:SELECT|CALL)\b/i.test(code) && mayWrite(text, 'postgres');
    return summarize(found, mayCall ? callsIn(text) : []);
  },

  async changesOfRoutines(client, name) {
    const { rows } = await queryAsText(client, DEFINITIONS, [name]);
    return rows.map(({ definition }) => changesOfRoutine(definition as string));
  },

  async read(client, names) {
    const columns = names.map((_, at) => `current_setting($${at + 1}, true) AS "${at}"`);
    const { rows } = await queryAsText(client, `SELECT ${columns.join(', ')}`, names);
    return names.map((_, at) => rows[0]?.[at] as SettingValue);
  },

  async write(client, values) {
    const others = [...values].filter(([name]) => name !== 'role');
    // The role that is in place may not be allowed to change the others.
    const all = values.has('role')
      ? [['role', 'none'], ...others, ['role', values.get('role')]]
      : others;
    const calls = all.map((_, at) => `set_config($${2 * at + 1}, $${2 * at + 2}, false)`);
    await queryAsText(client, `SELECT ${calls.join(', ')}`, all.flat());
  },
};

function changesOfRoutine(definition: string): SettingChanges {
  const text = definition.replace(/^\s*--.*|(?<=;)\s*--.*|\/\*[^]*?\*\//gm, '');
  const found = [...commands(text, text, COMMAND_IN_ROUTINE), ...setConfigs(text, text)];
  return summarize(found, callsIn(text));
}

function commands(text: string, code: string, command: RegExp): Found[] {
  return [...code.matchAll(command)].map(({ 0: start, index }) => {
    // In `code`, the opening quote of a name is a space.
    const [, local, name] = TARGET.exec(text.slice(index + start.trimEnd().length)) ?? [];
    return { name: name?.replaceAll('"', '').replace(/\s+/, ' '), isLocal: local !== undefined };
  });
}

function setConfigs(text: string, code: string, values: readonly unknown[] = []): Found[] {
  return [...code.matchAll(SET_CONFIG)].map(({ 0: start, index }) => {
    const from = index + start.length;
    const list = text.slice(from, closingParenthesis(code, from));
    const [, literal, position] = FIRST_ARGUMENT.exec(list) ?? [];
    const [, lastPosition, last] = LAST_ARGUMENT.exec(list) ?? [];
    const name = literal ?? values[Number(position) - 1];
    const isLocal = !FALSE.test(last ?? String(values[Number(lastPosition) - 1]));
    return { name: typeof name === 'string' ? name : undefined, isLocal };
  });
}

function summarize(found: Found[], calls: string[]): SettingChanges {
  const changes = found.flatMap(({ name = '', isLocal = false }) => {
    const names = ALIASES.get(name.toLowerCase()) ?? [name.toLowerCase()];
    return names.map((each) => ({ name: each, isLocal }));
  });
  const isFollowed = (name: string): boolean => name !== 'all' && !NOT_FOLLOWED.test(name);
  return {
    named: changes.filter(({ name }) => NAME.test(name) && isFollowed(name)),
    resetsAny: changes.some(({ name }) => name === 'all') ? 'session' : undefined,
    hasUnnamed: changes.some(({ name }) => !NAME.test(name)),
    calls,
  };
}
