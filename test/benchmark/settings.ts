import { parseArgs } from 'node:util';
import type { ServerName } from '../support/servers/database-servers.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    database: { type: 'string', multiple: true, default: ['postgres', 'mysql'] },
    row: { type: 'string', multiple: true },
    rounds: { type: 'string', default: '7' },
    seconds: { type: 'string', default: '1' },
    'warm-up': { type: 'string', default: '10' },
    scale: { type: 'string', default: '1' },
    entries: { type: 'string', default: '1000000' },
    profile: { type: 'boolean', default: false },
  },
});

function wholeNumber(name: 'rounds' | 'seconds' | 'warm-up' | 'scale' | 'entries'): number {
  const value = Number(values[name]);
  if (Number.isInteger(value) && value > 0) return value;
  throw new Error(`--${name} must be a positive whole number.`);
}

export function chosen<Name extends string>(what: string, asked: string[], known: Name[]): Name[] {
  const unknown = asked.find((name) => !known.includes(name as Name));
  if (unknown === undefined) return asked as Name[];
  throw new Error(`There is no ${what} "${unknown}". Choose from ${known.join(', ')}.`);
}

/** The command line. */
export const settings = {
  scenarios: positionals,
  databases: chosen<ServerName>('database', values.database, ['postgres', 'mysql', 'mariadb']),
  rows: values.row,
  rounds: wholeNumber('rounds'),
  /** Of one measurement. Many short rounds cancel more of a machine's noise than a few long ones. */
  seconds: wholeNumber('seconds'),
  /** Seconds of load for each new process, in which V8 optimizes it. */
  warmUp: wholeNumber('warm-up'),
  /** Multiplies the stored records and the clients of `targets`. */
  scale: wholeNumber('scale'),
  /** In the ledger of `console`: whole thousands, from 10,000 to a million. */
  entries: wholeNumber('entries'),
  profile: values.profile,
};
