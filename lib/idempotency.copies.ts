import { ModuleRef, type ModulesContainer } from '@nestjs/core';
import { DataSource } from 'typeorm';

/**
 * A provider's factory. Nest's own providers are found by their classes, so under another copy of Nest
 * every injection of one fails with a puzzling error. This injects nothing, and so comes first: it
 * asks its own module, which Nest gives a factory as `this.host`.
 */
export function assertSameNest(
  this: { host?: { providers?: Map<unknown, unknown> } } | void,
): void {
  if (this?.host?.providers?.has(ModuleRef) === false) throw twoCopies('@nestjs/core');
}

/** The module would not see the writes of another copy, even where it could find the data source. */
export function assertSameTypeorm(found: unknown, modules: ModulesContainer): void {
  if (found instanceof DataSource) return;
  const isOtherClass = (token: unknown): boolean =>
    typeof token === 'function' && token.name === 'DataSource' && token !== DataSource;
  const tokens = [...modules.values()].flatMap(({ providers }) => [...providers.keys()]);
  if (found || tokens.some(isOtherClass)) throw twoCopies('typeorm');
}

function twoCopies(name: string): Error {
  return new Error(
    `The app and IdempotencyModule have loaded different copies of ${name}, so they cannot work ` +
      `together. "npm ls ${name}" shows both, and "npm dedupe" may leave one. If this package is ` +
      `linked, or installed from a folder, install the file that "npm pack" makes instead.`,
  );
}
