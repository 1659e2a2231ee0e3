import { mkdirSync, writeFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { report } from './rounds.js';
import type { Subject } from './subject.js';

const PROFILES = '.build/profiles';

/** A package, or a file of the library or of Node. */
function ownerOf({ url, functionName }: Profiler.ProfileNode['callFrame']): string {
  const owner = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(url) ?? /\/(lib\/.*)/.exec(url);
  return owner?.[1] ?? (url || functionName);
}

/** Saves a CPU profile of the subject under `load`, for Chrome's DevTools, and prints its top. */
export async function profile({ app }: Subject, name: string, load: () => Promise<unknown>) {
  await app.call('startProfile');
  await load();
  const taken = (await app.call('stopProfile')) as Profiler.Profile;
  const file = `${PROFILES}/${name}.cpuprofile`;
  mkdirSync(PROFILES, { recursive: true });
  writeFileSync(file, JSON.stringify(taken));
  report(`${name}: CPU profile`, file);

  const samples = new Map<string, number>();
  for (const { callFrame, hitCount = 0 } of taken.nodes) {
    const owner = ownerOf(callFrame);
    if (owner !== '(idle)') samples.set(owner, (samples.get(owner) ?? 0) + hitCount);
  }
  const total = [...samples.values()].reduce((sum, count) => sum + count);
  for (const [owner, count] of [...samples].sort((a, b) => b[1] - a[1]).slice(0, 25)) {
    report(`own time in ${owner}`, `${((100 * count) / total).toFixed(1)}%`);
  }
}
