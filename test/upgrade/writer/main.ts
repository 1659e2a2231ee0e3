// node --import ./test/support/register.js test/upgrade/writer/main.ts <format>
//
// Writes a format's databases with the code of the commit that released it, which it takes from
// git's history. It needs better-sqlite3, and the servers of `npm run start:servers`.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { register } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { databases } from '../../support/targets.js';

const COMMITS = {
  1: 'cca3c18f077e0a1735324ae9075c7365c78415a6',
  2: 'd4dd851b7bc608a30a204007a833a73c38f8c762',
};

const format = Number(process.argv[2]);
if (!COMMITS[format]) throw new Error(`Name a format: ${Object.keys(COMMITS).join(' or ')}.`);

// Inside the checkout, the old sources find its dependencies.
const root = join(import.meta.dirname, '../../..');
mkdirSync(join(root, '.build'), { recursive: true });
const sources = mkdtempSync(join(root, '.build/released-'));
process.once('exit', () => rmSync(sources, { recursive: true }));
const archive = execFileSync('git', ['archive', `${COMMITS[format]}:lib`], {
  cwd: root,
  maxBuffer: Infinity,
});
execFileSync('tar', ['-x', '-C', sources], { input: archive });
const data = pathToFileURL(join(sources, 'index.ts')).href;
register('./release-loader.js', import.meta.url, { data });

const { editionsOn } = await import('../dumps.js');
const { writeDatabase } = await import('./write-database.js');
// sql.js opens the files that better-sqlite3 wrote.
for (const name of databases.filter((each) => each !== 'sqljs')) {
  for (const edition of editionsOn(name).filter((each) => each.format === format)) {
    await writeDatabase(name, edition);
    console.log(`Wrote format ${format}, ${edition.setup}, on ${name}.`);
  }
}
