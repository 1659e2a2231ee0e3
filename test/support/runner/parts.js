// The suite has two parts: `npm test` needs only Node, and `npm run test:servers` runs the rest.
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';

const tests = join(import.meta.dirname, '../..');

/** A top-level block, up to its title. */
const BLOCK = /^(?:describe|it|test)(?:Each|With)?[.(][^'"`]*/gm;
const NEEDS_MORE_THAN_NODE = /describeWith|server|postgres|mysql/i;
const HAS_CASES_BEYOND_SQLJS = /describeWith|[dD]atabases|[tT]argets|(postgres|mysql)Only/;

const PARTS = {
  node: {
    databases: 'sqljs',
    includes: (source) => !source.match(BLOCK)?.every((block) => NEEDS_MORE_THAN_NODE.test(block)),
  },
  servers: {
    databases: 'postgres,mariadb,mysql,better-sqlite3',
    includes: (source) => HAS_CASES_BEYOND_SQLJS.test(source),
  },
};

function specFiles(directory) {
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    const path = join(directory, entry.name);
    if (entry.isDirectory()) return entry.name === 'node_modules' ? [] : specFiles(path);
    return path.endsWith('spec.ts') ? path : [];
  });
}

/**
 * Tells the tests which part runs, and returns the files that belong only to the other. A run that
 * names its databases and no part leaves nothing out.
 */
export function choosePart() {
  if (!process.env.TEST_DATABASES) process.env.TEST_PART ||= 'node';
  const part = PARTS[process.env.TEST_PART];
  if (!part) return [];
  process.env.TEST_DATABASES ||= part.databases;
  return specFiles(tests)
    .filter((path) => !part.includes(readFileSync(path, 'utf8')))
    .map((path) => relative(join(tests, '..'), path));
}
