import { DefaultNamingStrategy } from 'typeorm';

class Unprefixed extends DefaultNamingStrategy {
  override prefixTableName(_prefix: string, name: string): string {
    return name;
  }
}

/**
 * TypeORM options for an app that shares another's tables but not its locks, as the nodes of a
 * cluster do. The prefix is part of every lock's id.
 */
export const separateLocks = { entityPrefix: 'separate_', namingStrategy: new Unprefixed() };
