// node build.js <none|esbuild|webpack> <module|commonjs> <directory>
// Compiles the app into the directory, bundles it with all its packages, and prints its entry point.
// The type that it is compiled to decides which of this package's two builds it gets.
import { transformFileSync } from '@swc/core';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { swcOptions } from '../../support/runner/typescript.js';

const [bundler, type, directory] = process.argv.slice(2);
const sources = join(import.meta.dirname, 'src');
const entry = join(directory, 'main.js');

/** What Nest, TypeORM and pg load on demand. This package's own imports get no such help. */
const OPTIONAL = /^(@nestjs\/(microservices|websockets)|pg-native|expo-sqlite)/;
const isExcused = (request, from) =>
  OPTIONAL.test(request) && !from.includes('/nestjs-typeorm-idempotency/');

const bundlers = {
  none: () => entry,

  async esbuild() {
    const { build } = await import('esbuild');
    const excuse = ({ path, importer }) => (isExcused(path, importer) ? { external: true } : null);
    const banner = `const require = process.getBuiltinModule('module').createRequire(import.meta.url);`;
    await build({
      entryPoints: [entry],
      outfile: join(directory, 'bundle.mjs'),
      bundle: true,
      minify: true,
      platform: 'node',
      logLevel: 'error',
      format: 'esm',
      banner: { js: banner },
      plugins: [{ name: 'excuse', setup: (on) => on.onResolve({ filter: OPTIONAL }, excuse) }],
    });
    return join(directory, 'bundle.mjs');
  },

  async webpack() {
    const { default: webpack } = await import('webpack');
    const { default: Minimizer } = await import('minimizer-webpack-plugin');
    const stats = await promisify(webpack)({
      mode: 'production',
      target: 'node',
      entry,
      output: { path: directory, filename: 'bundle.cjs', asyncChunks: false },
      // SWC renames classes as Terser does, in a fraction of the time.
      optimization: { minimizer: [new Minimizer({ minify: Minimizer.swcMinify })] },
      plugins: [new webpack.IgnorePlugin({ checkResource: isExcused })],
    });
    if (stats.hasErrors()) throw new Error(stats.toString('errors-only'));
    return join(directory, 'bundle.cjs');
  },
};

writeFileSync(join(directory, 'package.json'), JSON.stringify({ type }));
for (const name of readdirSync(sources).filter((each) => !each.endsWith('.spec.ts'))) {
  const module = { type: type === 'module' ? 'es6' : 'commonjs' };
  const { code } = transformFileSync(join(sources, name), { ...swcOptions, module });
  writeFileSync(join(directory, name.replace(/ts$/, 'js')), code);
}
process.stdout.write(await bundlers[bundler]());
