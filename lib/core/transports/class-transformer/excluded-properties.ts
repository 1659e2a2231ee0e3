interface MetadataStorage {
  getStrategy(type: unknown): 'excludeAll' | 'exposeAll' | 'none';
  getExcludedProperties(type: unknown, direction: number): string[];
  getExposedProperties(type: unknown, direction: number): string[];
  findExposeMetadata(type: unknown, name: string): { options?: { groups?: string[] } } | undefined;
}

const CLASS_TO_PLAIN = 1;

/** `undefined` without the package, in which case no class hides anything. */
let storage: MetadataStorage | 'unreadable' | undefined;
let loading: Promise<void> | undefined;

/** Must have resolved before `visibleKeys` is called. */
export function loadExclusions(): Promise<void> {
  return (loading ??= loadStorage().then((loaded) => void (storage = loaded)));
}

/**
 * The names of an object's own properties, less those that its class hides. A stored result may
 * come back without its class, so a serializer that meets it later could not hide them.
 */
export function visibleKeys(value: object): string[] {
  const keys = Object.keys(value);
  const type = (Object.getPrototypeOf(value) as object | null)?.constructor;
  if (!storage || !type || type === Object) return keys;
  if (storage === 'unreadable') {
    throw new Error(
      `The result contains a ${type.name}, but class-transformer's metadata cannot be read, so its ` +
        `@Exclude properties cannot be left out of the record. The attempt was rolled back. Install ` +
        `class-transformer 0.5, or return instanceToPlain(result).`,
    );
  }

  const metadata = storage;
  const excluded = metadata.getExcludedProperties(type, CLASS_TO_PLAIN);
  const exposed =
    metadata.getStrategy(type) === 'excludeAll' &&
    metadata.getExposedProperties(type, CLASS_TO_PLAIN);
  return keys.filter(
    (name) =>
      !excluded.includes(name) &&
      (!exposed || exposed.includes(name)) &&
      !metadata.findExposeMetadata(type, name)?.options?.groups?.length,
  );
}

/** Each import is in a try block, where a bundler accepts that the package may be absent. */
async function loadStorage(): Promise<typeof storage> {
  class Probe {}
  try {
    (await import('class-transformer')).Exclude()(Probe.prototype, 'hidden');
  } catch {
    return undefined;
  }
  // The package has three builds, each with a storage of its own, and a bundler may choose any.
  for (const build of ['cjs', 'esm5', 'esm2015'] as const) {
    const found = (await importStorage(build))?.defaultMetadataStorage as
      MetadataStorage | undefined;
    if (found?.getExcludedProperties(Probe, CLASS_TO_PLAIN).includes('hidden')) return found;
  }
  return 'unreadable';
}

async function importStorage(
  build: 'cjs' | 'esm5' | 'esm2015',
): Promise<{ defaultMetadataStorage: unknown } | undefined> {
  try {
    if (build === 'cjs') return await import('class-transformer/cjs/storage.js');
    if (build === 'esm5') return await import('class-transformer/esm5/storage.js');
    return await import('class-transformer/esm2015/storage.js');
  } catch {
    return undefined;
  }
}
