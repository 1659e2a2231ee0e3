// Fails on any import cycle in lib/. ESLint's plugins for this overlook imports of types.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { root } from './project.js';

const lib = join(root, 'lib');
const visited = new Set();

function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(join(lib, file), 'utf8'));
  const names = new Set(importedFiles.map(({ fileName }) => fileName));
  return [...names]
    .filter((name) => name.startsWith('.'))
    .map((name) => join(dirname(file), name.replace(/\.js$/, '.ts')));
}

function cyclesFrom(file, importers) {
  if (importers.includes(file)) return [[...importers.slice(importers.indexOf(file)), file]];
  if (visited.has(file)) return [];
  visited.add(file);
  return importsOf(file).flatMap((imported) => cyclesFrom(imported, [...importers, file]));
}

const files = readdirSync(lib, { recursive: true }).filter((name) => name.endsWith('.ts'));
const cycles = files.flatMap((file) => cyclesFrom(file, []));
for (const cycle of cycles) console.error(`Import cycle in lib/: ${cycle.join(' -> ')}`);
process.exitCode = cycles.length > 0 ? 1 : 0;
