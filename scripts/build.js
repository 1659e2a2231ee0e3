import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

rmSync('dist', { recursive: true, force: true });
// An install from git builds twice, so checking the types is left to `npm run typecheck`.
for (const project of ['tsconfig.esm.json', 'tsconfig.cjs.json']) {
  const args = [tsc, '-p', project, '--noCheck'];
  const { status } = spawnSync(process.execPath, args, { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');

// TypeScript compiles import() to a require() in a callback. A bundler accepts that an optional peer
// is absent only if the require() stands in the try block itself.
const DEFERRED_REQUIRE =
  /Promise\.resolve\(\)\.then\(\(\) => (__importStar\(require\('[^']+'\)\))\)/g;
for (const name of readdirSync('dist/cjs', { recursive: true })) {
  if (!name.endsWith('.js')) continue;
  const path = join('dist/cjs', name);
  writeFileSync(path, readFileSync(path, 'utf8').replace(DEFERRED_REQUIRE, '$1'));
}
