import { settings } from './settings.js';

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** The median, and in brackets the least and the greatest. */
export function spread(values: number[], digits = 2): string {
  const [middle, least, greatest] = [median(values), Math.min(...values), Math.max(...values)];
  return `${middle.toFixed(digits)} (${least.toFixed(digits)}–${greatest.toFixed(digits)})`;
}

/**
 * Takes each measurement once a round, after a round of warming up, so that whatever else the
 * machine does falls on all of them alike. Every other round runs in reverse.
 */
export async function interleave<Name extends string>(
  measurements: Record<Name, () => Promise<number>>,
): Promise<Record<Name, number[]>> {
  const names = Object.keys(measurements) as Name[];
  const results = Object.fromEntries(names.map((name) => [name, []])) as Record<Name, number[]>;
  for (let round = -1; round < settings.rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      const value = await measurements[name]();
      if (round >= 0) results[name].push(value);
    }
  }
  return results;
}

/** Round by round. */
export function ratios(values: number[], base: number[]): number[] {
  return values.map((value, round) => value / base[round]);
}

export function heading(title: string): void {
  console.log(`\n| ${title} | |\n| --- | --- |`);
}

export function report(what: string, figure: string | number): void {
  console.log(`| ${what} | ${figure} |`);
}
