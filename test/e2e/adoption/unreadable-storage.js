// A module hook. It hides class-transformer's storage, or gives an empty one to a "?bundled" importer.
const EMPTY_STORAGE = `export const defaultMetadataStorage = {
  getExcludedProperties: () => [],
  getStrategy: () => 'none',
  findExposeMetadata: () => undefined,
};`;

export function resolve(specifier, context, nextResolve) {
  if (specifier !== 'class-transformer/cjs/storage.js') return nextResolve(specifier, context);
  if (!context.parentURL.endsWith('?bundled')) throw new Error('This version has no such file.');
  return nextResolve(`data:text/javascript,${encodeURIComponent(EMPTY_STORAGE)}`, context);
}
