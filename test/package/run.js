// Packs the working tree and tests it as users get it. test/README.md gives the arguments.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { checkClientAlone, checkGitInstall, checkTarballInstall } from './bare-installs.js';
import {
  createProject,
  pack,
  provideNode,
  provideTestRunner,
  snapshot,
  tarballIn,
} from './project.js';
import { ends, stacks } from './stacks.js';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    in: { type: 'string' },
    'install-only': { type: 'boolean' },
    'this-node': { type: 'boolean' },
    tests: { type: 'string', multiple: true },
  },
});

function testBeside(stack, directory, packed) {
  if (!existsSync(join(directory, 'jest.config.js'))) createProject(directory, packed, stack);
  const runner = provideTestRunner(scratch, packed);
  const path = flags['this-node'] ? [] : [provideNode(stack.node)];
  if (flags['install-only']) return;
  const env = {
    TEST_DATABASES: stack.databases,
    ...process.env,
    TEST_PACKAGE: stack.loads,
    PATH: [...path, process.env.PATH].join(delimiter),
  };
  const node = (...args) => execFileSync('node', args, { cwd: directory, env, stdio: 'inherit' });
  node('--version');
  node(runner, ...(flags.tests ?? stack.tests));
}

function lint(_directory, { source, tarball }) {
  const npx = (...args) =>
    execFileSync('npx', ['--no', '--', ...args], { cwd: source, stdio: 'inherit' });
  npx('publint', 'run', tarball, '--strict');
  npx('attw', tarball, '--no-definitely-typed', '--format=ascii');
}

const checks = {
  lint,
  client: checkClientAlone,
  tarball: checkTarballInstall,
  git: checkGitInstall,
};
for (const [name, stack] of Object.entries(stacks)) checks[name] = testBeside.bind(null, stack);

const groups = { ends, stacks: Object.keys(stacks) };
const named = positionals.flatMap((name) => groups[name] ?? name);
const chosen = named.length > 0 ? named : Object.keys(checks);
const unknown = chosen.find((name) => !Object.hasOwn(checks, name));
if (unknown) {
  throw new Error(`There is no check "${unknown}". Choose from ${Object.keys(checks).join(', ')}.`);
}

const scratch = resolve(flags.in ?? mkdtempSync(join(tmpdir(), 'idempotency-package-')));
if (!flags.in) process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

const source = join(scratch, 'source');
if (!existsSync(source)) pack(snapshot(source));
const packed = { source, tarball: tarballIn(source) };
const results = chosen.map((name) => {
  console.log(`== ${name} (at ${process.uptime().toFixed(0)} s)`);
  try {
    checks[name](join(scratch, name), packed);
    return `passed: ${name}`;
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
    return `FAILED: ${name}`;
  }
});
console.log(results.join('\n'));
