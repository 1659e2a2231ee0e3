import type { ServerName } from './servers/database-servers.js';

export type DatabaseName = ServerName | 'sqljs' | 'better-sqlite3';
export type Platform = 'express' | 'fastify';

export interface Target {
  database: DatabaseName;
  platform: Platform;
}

function chosen<T extends string>(variable: string, known: T[]): T[] {
  const names = process.env[variable]?.split(',').map((name) => name.trim() as T) ?? [];
  const unknown = names.find((name) => name && !known.includes(name));
  if (unknown) throw new Error(`${variable} names "${unknown}". Choose from ${known.join(', ')}.`);
  return names.some(Boolean) ? known.filter((name) => names.includes(name)) : known;
}

export function isServer(name: DatabaseName): name is ServerName {
  return name !== 'sqljs' && name !== 'better-sqlite3';
}

export function urlVariable(name: ServerName): string {
  return `TEST_${name.toUpperCase()}_URL`;
}

/** Under Jest, the global set-up has narrowed TEST_DATABASES to those that it could provide. */
export const databases = chosen<DatabaseName>('TEST_DATABASES', [
  'postgres',
  'mariadb',
  'mysql',
  'sqljs',
  'better-sqlite3',
]);
export const serverDatabases = databases.filter(isServer);
export const platforms = chosen<Platform>('TEST_PLATFORMS', ['express', 'fastify']);

/** For a block that depends on no database, in a file whose other blocks do. */
export const sqljsOnly = databases.filter((name) => name === 'sqljs');

/** No code depends on both the platform and the database, so only the first gets every platform. */
function targetsOf(names: DatabaseName[]): Target[] {
  return names.flatMap((database, index) =>
    (index === 0 ? platforms : [platforms[index % platforms.length]]).map((platform) => ({
      database,
      platform,
    })),
  );
}

export const targets = targetsOf(databases);
export const serverTargets = targetsOf(serverDatabases);
