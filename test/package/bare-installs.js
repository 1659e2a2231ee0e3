import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { install, lockedVersions, run } from './project.js';
import { runReadmeExample } from './readme-example.js';

const NAME = 'nestjs-typeorm-idempotency';

function contentsOf(directory) {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  return new Map(files.map((path) => [relative(directory, path), readFileSync(path, 'utf8')]));
}

/** Installs the package from `origin` into an app that has only what the README's example needs. */
function checkReadme(directory, source, origin) {
  const nest = ['common', 'core', 'platform-express', 'typeorm'].map((name) => `@nestjs/${name}`);
  const app = lockedVersions(source, [...nest, 'reflect-metadata', 'rxjs', 'sql.js', 'typeorm']);
  install(directory, { ...app, [NAME]: origin });
  runReadmeExample(directory, source);
}

export function checkTarballInstall(directory, { source, tarball }) {
  assert.ok(readFileSync(join(source, 'README.md'), 'utf8').includes(basename(tarball)));
  checkReadme(directory, source, tarball);
}

/** A git URL yields the very files of the tarball, so what holds for the one holds for the other. */
export function checkGitInstall(directory, { source, tarball }) {
  checkReadme(directory, source, `git+${pathToFileURL(source)}`);
  run(directory, 'tar', '-xzf', tarball);
  assert.deepEqual(
    contentsOf(join(directory, 'node_modules', NAME)),
    contentsOf(join(directory, 'package')),
  );
}

export function checkClientAlone(directory, { tarball }) {
  install(directory, { [NAME]: tarball }, '--legacy-peer-deps');
  const installed = readdirSync(join(directory, 'node_modules'));
  assert.ok(!installed.includes('@nestjs') && !installed.includes('typeorm'));

  for (const load of ['require', 'await import']) {
    const program = `(async () => {
      const { createIdempotentClient } = ${load}('${NAME}/client');
      const api = createIdempotentClient({ baseUrl: 'http://127.0.0.1' });
      console.log(api.prepare({ operation: 'orders.create', key: 'k1', path: '/orders' }).key);
    })()`;
    assert.equal(run(directory, process.execPath, '--eval', program), 'k1\n');
  }
}
