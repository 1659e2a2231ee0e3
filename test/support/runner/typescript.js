// How tests and fixtures are compiled and where they find the package, under Jest and plain node alike.
import { createRequire } from 'node:module';
import { join } from 'node:path';

export const swcOptions = {
  swcrc: false,
  sourceMaps: 'inline',
  jsc: {
    target: 'es2022',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
    keepClassNames: true,
  },
};

const lib = join(import.meta.dirname, '../../../lib');

const entryPoints = ['', '/client', '/testing'];

function locate(where) {
  const name = (subpath) => `nestjs-typeorm-idempotency${subpath}`;
  return Object.fromEntries(entryPoints.map((path) => [name(path), where(path, name(path))]));
}

/** TEST_PACKAGE takes the package from node_modules, as `import` or `require` would find it. */
export const packageSources = {
  lib: () => locate((subpath) => join(lib, subpath, 'index.ts')),
  import: () => ({}),
  require: () => locate((_, name) => createRequire(import.meta.url).resolve(name)),
}[process.env.TEST_PACKAGE ?? 'lib']();
