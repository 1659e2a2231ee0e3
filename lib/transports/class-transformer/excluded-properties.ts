/** class-transformer's decorators have no public reader. `@nestjs/mapped-types` reads this too. */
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

/** Must have resolved before `visibleEntries` is called. */
export function loadExclusions(): Promise<void> {
  return (loading ??= loadStorage().then((loaded) => void (storage = loaded)));
}

/**
 * An object's own properties, less those that its class hides. A stored result has no class, so a
 * serializer that meets it later could not hide them.
 */
export function visibleEntries(value: object): [string, unknown][] {
  const entries = Object.entries(value);
  const type = (Object.getPrototypeOf(value) as object | null)?.constructor;
  if (!storage || !type || type === Object) return entries;
  if (storage === 'unreadable') {
    throw new Error(
      `The result contains a ${type.name}, but class-transformer's metadata cannot be read, so its ` +
        `@Exclude properties cannot be left out of the record. The attempt was rolled back. Install ` +
        `class-transformer 0.5 and keep it out of the bundle, or return instanceToPlain(result).`,
    );
  }

  const metadata = storage;
  const excluded = metadata.getExcludedProperties(type, CLASS_TO_PLAIN);
  const exposed =
    metadata.getStrategy(type) === 'excludeAll' &&
    metadata.getExposedProperties(type, CLASS_TO_PLAIN);
  return entries.filter(
    ([name]) =>
      !excluded.includes(name) &&
      (!exposed || exposed.includes(name)) &&
      !metadata.findExposeMetadata(type, name)?.options?.groups?.length,
  );
}

/** Each import is in a try block, where a bundler accepts that the package may be absent. */
async function loadStorage(): Promise<typeof storage> {
  let transformer;
  try {
    transformer = await import('class-transformer');
  } catch {
    return undefined;
  }
  try {
    const { defaultMetadataStorage: found } = (await import(
      'class-transformer/cjs/storage.js' as string
    )) as { defaultMetadataStorage: MetadataStorage };
    // A bundler may give the app another build of the package, whose decorators write elsewhere.
    class Probe {}
    transformer.Exclude()(Probe.prototype, 'hidden');
    return found.getExcludedProperties(Probe, CLASS_TO_PLAIN).includes('hidden')
      ? found
      : 'unreadable';
  } catch {
    return 'unreadable';
  }
}
