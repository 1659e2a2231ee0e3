import { hash } from 'node:crypto';
import type { DataSource, EntityMetadata } from 'typeorm';
import { hasHiddenState } from '../../../protocol/hidden-state.js';

type Named = [name: string, type: unknown];

/**
 * Gives the classes of a mutation's result names that a record can hold. A record never makes code
 * load or a constructor run: its name only selects a prototype that this process already has.
 */
export class ResultClasses {
  /** `null` for a name that two classes share, which therefore restores neither. */
  private readonly prototypes = new Map<string, object | null>();
  private readonly declared = new Map<object, string>();
  private readonly encountered = new WeakMap<object, string>();

  static async load(dataSource: DataSource): Promise<ResultClasses> {
    const entities = dataSource.entityMetadatas.map(namedEntity);
    return new ResultClasses(dataSource, [...(await schemaTypes()), ...entities]);
  }

  private constructor(
    private readonly dataSource: DataSource,
    classes: Named[],
  ) {
    for (const [name, type] of classes) {
      if (typeof type === 'function') this.add(name, type.prototype as object);
    }
    for (const [name, prototype] of this.prototypes) {
      if (prototype) this.declared.set(prototype, name);
    }
  }

  /** Whether it is an entity or one of the schema's types, which every process knows from its start. */
  isDeclared(value: object): boolean {
    return this.declared.has(Object.getPrototypeOf(value) as object);
  }

  /** Reading such a property sends a query. */
  isLazyRelation(value: object, property: string): boolean {
    if (!this.isDeclared(value) || !this.dataSource.hasMetadata(value.constructor)) return false;
    const { lazyRelations } = this.dataSource.getMetadata(value.constructor);
    return lazyRelations.some(({ propertyName }) => propertyName === property);
  }

  /** `undefined` for a plain object, and for one that its properties alone would not make whole. */
  nameOf(value: object): string | undefined {
    const prototype = Object.getPrototypeOf(value) as object | null;
    if (!prototype || !Object.getPrototypeOf(prototype)) return undefined;
    const declared = this.declared.get(prototype);
    if (declared || hasHiddenState(value)) return declared;

    let name = this.encountered.get(prototype);
    if (name === undefined) {
      // Many classes share a name, above all after a minifier, so the source tells them apart.
      name = `class:${hash('sha256', sourceOf(prototype), 'base64url').slice(0, 22)}`;
      this.encountered.set(prototype, name);
      this.add(name, prototype);
    }
    return this.prototypes.get(name) ? name : undefined;
  }

  prototypeOf(name: string): object | undefined {
    return this.prototypes.get(name) ?? undefined;
  }

  private add(name: string, prototype: object): void {
    const isTaken = this.prototypes.has(name) && this.prototypes.get(name) !== prototype;
    this.prototypes.set(name, isTaken ? null : prototype);
  }
}

/** By its table, which outlives a rename of the class. */
function namedEntity(entity: EntityMetadata): Named {
  const subtype = entity.parentEntityMetadata && entity.discriminatorValue;
  const name = [entity.schema, entity.tableName, subtype].filter(Boolean).join('.');
  return [`entity:${name}`, entity.target];
}

/** The try block also tells a bundler that the package may be absent. */
async function schemaTypes(): Promise<Named[]> {
  try {
    const { TypeMetadataStorage } = await import('@nestjs/graphql');
    const types = TypeMetadataStorage.getObjectTypesMetadata();
    return types.map(({ name, target }) => [`type:${name}`, target]);
  } catch {
    return [];
  }
}

function sourceOf(prototype: object | null): string {
  if (!prototype) return '';
  const type = prototype.constructor as { name: string; toString(): string } | undefined;
  return [type?.name, type, sourceOf(Object.getPrototypeOf(prototype) as object | null)].join('\n');
}
