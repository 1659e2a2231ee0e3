import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';

/** The released version, which a rolling deploy runs beside this one. */
const RELEASED = 'cca3c18f077e0a1735324ae9075c7365c78415a6';

const root = join(import.meta.dirname, '../..');

/**
 * Copies its sources out of the history, which a shallow clone lacks, and gives their directory.
 * That is inside the checkout, so they find the same dependencies. The caller removes it.
 */
export function extractReleased() {
  const archive = execFileSync('git', ['archive', `${RELEASED}:lib`], {
    cwd: root,
    maxBuffer: Infinity,
  });
  mkdirSync(join(root, '.build'), { recursive: true });
  const directory = mkdtempSync(join(root, '.build/released-'));
  execFileSync('tar', ['-x', '-C', directory], { input: archive });
  return directory;
}
