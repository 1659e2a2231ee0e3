import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readPage } from '../../../scripts/docs/page.js';

/** Runs the page's example that contains `text`. `declared` is what its hidden context declares. */
export async function loadRecipe(page: string, text: string, declared: object = {}) {
  const source = readPage(resolve('docs', page))
    .examples.map((lines) => lines.map(({ code }) => code).join('\n'))
    .find((example) => example.includes(text));
  if (!source) throw new Error(`No example in docs/${page} contains "${text}".`);

  // Inside the checkout, so that it finds the same packages.
  mkdirSync('.build', { recursive: true });
  const directory = mkdtempSync(resolve('.build/recipe-'));
  try {
    const prelude = `const { ${Object.keys(declared).join()} } = globalThis.declaredForRecipe;`;
    writeFileSync(join(directory, 'recipe.ts'), prelude + source.replace(/^declare .*/gm, ''));
    globalThis.declaredForRecipe = declared;
    return await import(join(directory, 'recipe.ts'));
  } finally {
    delete globalThis.declaredForRecipe;
    rmSync(directory, { recursive: true });
  }
}
