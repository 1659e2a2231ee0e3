import { readdirSync } from 'node:fs';
import { relative } from 'node:path';
import { suites } from '../../../jest.config.js';
import { stacks } from '../../package/stacks.js';
import { removeRepeats } from '../runner/parts.js';

const FILE = {
  plain: ['adds'],
  'a page (with chromium)': ['opens'],
  'a retry (postgres, express)': ['replays'],
  'a retry (mariadb, fastify)': ['replays'],
  'a retry (mysql, express)': ['replays', 'survives a deadlock'],
  'a file (better-sqlite3)': ['replays'],
};

function testsLeft(membership, env, file = FILE) {
  const children = Object.entries(file).map(([name, tests]) => ({
    name,
    children: tests.map((test) => ({ name: test })),
  }));
  removeRepeats({ children }, membership, env);
  return Object.fromEntries(
    children.map((block) => [block.name, block.children.map(({ name }) => name)]),
  );
}

describe('the division of the suite', () => {
  const servers = { TEST_PART: 'servers' };
  const narrowed = { ...FILE, 'a retry (mysql, express)': ['survives a deadlock'] };

  it('leaves out only the tests that PostgreSQL also runs', () => {
    expect(testsLeft({}, servers)).toEqual(narrowed);
  });

  it('adds MySQL alone for the family suite', () => {
    const file = { 'a (postgres)': ['b'], 'a (mariadb)': ['b'], 'a (mysql)': ['b'] };

    expect(testsLeft({ family: true }, servers, file)).toEqual({ ...file, 'a (mariadb)': [] });
  });

  it('leaves Fastify to sql.js where that runs the test too', () => {
    const file = { 'a (postgres, fastify)': ['b', 'c'], 'a (better-sqlite3, express)': ['b'] };

    expect(testsLeft({}, servers, file)['a (postgres, fastify)']).toEqual(['c']);
  });

  it('runs the dialect suite whole', () => {
    expect(testsLeft({ dialect: true }, servers)).toEqual(FILE);
  });

  it('keeps what needs a server or a program in a file that runs once', () => {
    expect(testsLeft({ once: true }, servers)).toEqual({ ...narrowed, plain: [] });
  });

  it('runs such a file beside the installed package too', () => {
    expect(testsLeft({ once: true }, { TEST_PACKAGE: 'import' })).toEqual(narrowed);
  });

  it('leaves nothing out of a run that names its databases', () => {
    expect(testsLeft({ once: true }, { TEST_DATABASES: 'postgres,mysql' })).toEqual(FILE);
  });

  it('lists no path that has been moved or removed', () => {
    const files = readdirSync('test', { recursive: true }).filter((f) => f.endsWith('spec.ts'));
    const paths = [
      ...Object.values(suites).flat(),
      ...Object.values(stacks).flatMap(({ tests }) => tests.map((p) => relative('test', p))),
    ];

    expect(paths.filter((path) => !files.some((file) => file.startsWith(path)))).toEqual([]);
  });
});
