// A user's project outside the checkout, with the package installed and the tests copied in.
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '../..');

/** No optional peer is among them, so the contract also shows that the package needs none. */
const APP = [
  '@nestjs/common',
  '@nestjs/core',
  '@nestjs/platform-express',
  '@nestjs/platform-fastify',
  '@nestjs/testing',
  '@nestjs/typeorm',
  '@types/node',
  'compression',
  'mysql2',
  'pg',
  'pg-query-stream',
  'reflect-metadata',
  'rxjs',
  'sql.js',
  'typeorm',
  'typescript',
];
const TEST_TOOLS = ['@swc/core', 'esbuild', 'fast-check', 'jest', 'jest-circus', 'jest-mock'];

export function run(cwd, command, ...args) {
  return execFileSync(command, args, {
    cwd,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
}

/** A repository of the working tree as it stands, so that a build never touches the checkout. */
export function snapshot(directory) {
  const files = run(root, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').slice(0, -1)) {
    if (existsSync(join(root, file))) cpSync(join(root, file), join(directory, file));
  }
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@localhost'];
  run(directory, 'git', 'init', '--quiet');
  run(directory, 'git', 'add', '.');
  run(directory, 'git', ...author, 'commit', '--quiet', '--no-gpg-sign', '--message=Snapshot');
  symlinkSync(join(root, 'node_modules'), join(directory, 'node_modules'));
  return directory;
}

export function pack(source) {
  execFileSync('npm', ['pack', '--loglevel=error'], { cwd: source, stdio: 'inherit' });
}

export function tarballIn(source) {
  const name = readdirSync(source).find((file) => file.endsWith('.tgz'));
  if (!name) throw new Error(`Packing has failed in ${source}. Remove it, and run again.`);
  return join(source, name);
}

export function install(directory, dependencies, ...flags) {
  mkdirSync(directory, { recursive: true });
  const manifest = { private: true, type: 'module', dependencies };
  writeFileSync(join(directory, 'package.json'), JSON.stringify(manifest, null, 2));
  const quiet = ['--no-audit', '--no-fund', '--loglevel=error'];
  run(directory, 'npm', 'install', '--prefer-offline', ...quiet, ...flags);
}

export function lockedVersions(source, names) {
  const { packages } = JSON.parse(readFileSync(join(source, 'package-lock.json'), 'utf8'));
  return Object.fromEntries(names.map((name) => [name, packages[`node_modules/${name}`].version]));
}

/** The test tools are installed once, in the directory that holds all the projects. */
export function provideTestRunner(parent, { source }) {
  const runner = join(parent, 'node_modules/jest/bin/jest.js');
  if (!existsSync(runner)) install(parent, lockedVersions(source, TEST_TOOLS), '--ignore-scripts');
  return runner;
}

export function createProject(directory, { source, tarball }, { packages = [], versions }) {
  const dependencies = { ...lockedVersions(source, [...APP, ...packages]), ...versions };
  install(
    directory,
    { ...dependencies, supertest: '7.1.4', 'nestjs-typeorm-idempotency': tarball },
    '--strict-peer-deps',
    '--ignore-scripts',
  );
  // Some tests open a stored response, with a part that the package does not export.
  for (const path of ['test', 'lib/core/keys', 'jest.config.js']) {
    cpSync(join(source, path), join(directory, path), { recursive: true });
  }
  return directory;
}

/** The directory that holds conda-forge's build of that version of Node. */
export function provideNode(version) {
  const prefix = join(root, 'node_modules/.cache', `node-${version}`);
  if (!existsSync(join(prefix, 'bin/node'))) {
    run(
      root,
      'micromamba',
      'create',
      '-qy',
      '-p',
      prefix,
      '-c',
      'conda-forge',
      `nodejs=${version}`,
    );
  }
  return join(prefix, 'bin');
}
