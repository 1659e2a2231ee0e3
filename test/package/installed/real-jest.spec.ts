import { execFile } from 'node:child_process';
import { copyFileSync, mkdtempSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { nestIsAtLeast } from '../../support/index.js';

const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const JEST = createRequire(import.meta.url).resolve('jest/bin/jest');

// Nest 12 has only ES modules, which Jest can require from Node 24.9 on.
const canRequireNest = !nestIsAtLeast('12.0.0') || parseInt(process.versions.node) >= 24;

describe("checkRetries in Jest's own sandbox", () => {
  it.each(canRequireNest ? ['commonjs', 'module'] : ['module'])(
    'finds each kind, and none in a sound app, as %s',
    async (type) => {
      const cwd = mkdtempSync(resolve('app-'));
      const jest = {
        testMatch: ['**/suite.ts'],
        transform: { '\\.ts$': beside('jest-transform.js') },
        extensionsToTreatAsEsm: type === 'module' ? ['.ts'] : [],
        testTimeout: 60_000,
      };
      writeFileSync(join(cwd, 'package.json'), JSON.stringify({ type, jest }));
      copyFileSync(beside('team-suite.ts'), join(cwd, 'suite.ts'));
      const needsModules = type === 'module' || nestIsAtLeast('12.0.0');
      const args = [...(needsModules ? ['--experimental-vm-modules'] : []), JEST, '--json'];
      const { stdout } = await promisify(execFile)(process.execPath, args, { cwd });

      expect(JSON.parse(stdout)).toMatchObject({ numPassedTests: 4, success: true });
    },
    180_000,
  );
});
