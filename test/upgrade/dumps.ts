import { readFileSync, writeFileSync } from 'node:fs';
import { DataSource } from 'typeorm';
import { connectionOptions, type DatabaseAddress } from '../support/database.js';
import { type DatabaseName, isServer } from '../support/targets.js';
import type { Edition } from './shop/shop.js';

export interface Dump {
  statements: string[];
  /** What the code that wrote the rows told its callers, by subject and then by key. */
  seen: Record<string, object>;
}

const SEEN = /^-- (\S+) (\S+) (.*)$/gm;

export function editionsOn(name: DatabaseName): Edition[] {
  const editions: Edition[] = [
    { format: 1, setup: 'clear' },
    { format: 1, setup: 'encrypted' },
    { format: 2, setup: 'clear' },
    { format: 2, setup: 'encrypted' },
  ];
  // These secrets change only the text of hashes, which every database stores alike.
  return isServer(name) ? editions : [...editions, { format: 2, setup: 'keyed' }];
}

function fileOf(name: DatabaseName, { format, setup }: Edition): URL {
  const engine = isServer(name) ? name : 'sqlite';
  return new URL(`databases/format-${format}.${setup}.${engine}.sql`, import.meta.url);
}

/** What was seen follows the statements, as comments, so the file loads in any SQL client. */
export function saveDump(name: DatabaseName, edition: Edition, { statements, seen }: Dump): void {
  const comments = Object.entries(seen).flatMap(([subject, values]) =>
    Object.entries(values).map(([key, value]) => `-- ${subject} ${key} ${JSON.stringify(value)}\n`),
  );
  const text = [...statements.map((statement) => `${statement};\n`), ...comments].join('');
  writeFileSync(fileOf(name, edition), text);
}

export function readDump(name: DatabaseName, edition: Edition): Dump {
  const text = readFileSync(fileOf(name, edition), 'utf8');
  const seen = {};
  for (const [, subject, key, json] of text.matchAll(SEEN)) {
    (seen[subject] ??= {})[key] = JSON.parse(json);
  }
  return { statements: text.split(/;\r?\n/).slice(0, -1), seen };
}

/** Fills an empty database. Gives the options with which TypeORM finds it, which sql.js needs. */
export async function restore(database: DatabaseAddress, { statements }: Dump) {
  const dataSource = await new DataSource(connectionOptions(database)).initialize();
  try {
    for (const statement of statements) await dataSource.query(statement);
    return database.name === 'sqljs' ? { database: dataSource.sqljsManager.exportDatabase() } : {};
  } finally {
    await dataSource.destroy();
  }
}
