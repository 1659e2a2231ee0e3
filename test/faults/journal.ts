import { appendFileSync, existsSync, readFileSync } from 'node:fs';

/** Notes that a key's handler is about to do what no rollback undoes. The note outlives `kill -9`. */
export function noteBegun(file: string, key: string): void {
  appendFileSync(file, `${key}\n`);
}

export function readBegun(file: string): string[] {
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
}
