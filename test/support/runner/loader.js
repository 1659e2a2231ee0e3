import { existsSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { compile } from './compile.js';
import { packageSources } from './typescript.js';

export function resolve(specifier, context, nextResolve) {
  if (Object.hasOwn(packageSources, specifier)) {
    return nextResolve(pathToFileURL(packageSources[specifier]).href, context);
  }
  if (/^\.\.?\/.*\.js$/.test(specifier) && !context.parentURL.includes('/node_modules/')) {
    const source = new URL(specifier.replace(/\.js$/, '.ts'), context.parentURL);
    if (existsSync(source)) return nextResolve(source.href, context);
  }
  return nextResolve(specifier, context);
}

export function load(url, context, nextLoad) {
  if (!new URL(url).pathname.endsWith('.ts')) return nextLoad(url, context);
  return { format: 'module', source: compile(fileURLToPath(url)), shortCircuit: true };
}
