// For tests of something that the older versions, which test/package also runs, lack.
import { readFileSync } from 'node:fs';

function isAtLeast(name: string, version: string): boolean {
  const manifest = new URL(`../../node_modules/${name}/package.json`, import.meta.url);
  const installed = JSON.parse(readFileSync(manifest, 'utf8')).version;
  return installed.localeCompare(version, 'en', { numeric: true }) >= 0;
}

export const nestIsAtLeast = (version: string) => isAtLeast('@nestjs/core', version);
export const typeormIsAtLeast = (version: string) => isAtLeast('typeorm', version);
