import { Injectable, Optional, VersioningType, type Type } from '@nestjs/common';
import {
  HOST_METADATA,
  MODULE_PATH,
  PATH_METADATA,
  VERSION_METADATA,
} from '@nestjs/common/constants.js';
import { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import { idOf } from '../../protocol/identity.js';
import { verbOf } from './handler-metadata.js';

/** The length of the columns that hold an operation's name. */
const MAX_LENGTH = 100;

/**
 * Names a route as the app declares it. Stored keys are found by these names, so they are fixed for
 * good. They hold only once the app has set up its versioning.
 */
@Injectable()
export class RouteNamer {
  constructor(
    private readonly modules: ModulesContainer,
    /** Early Nest 10 has none in a standalone app. */
    @Optional() private readonly config?: ApplicationConfig,
  ) {}

  nameOf(controller: Type, handler: object): string {
    const host = String(firstOf<string | RegExp>(HOST_METADATA, controller) ?? '');
    const { prefix, suffix } = this.versionOf(controller, handler);
    const paths = [controller, handler].map((target) => firstOf<string>(PATH_METADATA, target));
    const path = joinPath(prefix, this.routerPrefixesOf(controller)[0], ...paths);
    return fitToColumn(`${verbOf(handler)} ${host}${path}${suffix}`);
  }

  hasSeveralHosts(controller: Type): boolean {
    const hosts: unknown[] = [Reflect.getMetadata(HOST_METADATA, controller)].flat();
    return hosts.length > 1 || hosts[0] instanceof RegExp;
  }

  /** The prefixes that `RouterModule` gives the modules which list the controller, sorted. */
  routerPrefixesOf(controller: Type): string[] {
    const { modules } = this;
    const prefixes = [...modules.values()]
      .filter(({ controllers }) => controllers.has(controller))
      .map(
        ({ metatype }) =>
          firstOf<string>(MODULE_PATH + modules.applicationId, metatype) ??
          firstOf<string>(MODULE_PATH, metatype) ??
          '',
      );
    return [...new Set(prefixes)].sort();
  }

  private versionOf(controller: Type, handler: object): { prefix: string; suffix: string } {
    const versioning = this.config?.getVersioning();
    const version =
      firstOf(VERSION_METADATA, handler) ??
      firstOf(VERSION_METADATA, controller) ??
      [versioning?.defaultVersion].flat()[0];
    if (!versioning || typeof version !== 'string') return { prefix: '', suffix: '' };
    if (versioning.type !== VersioningType.URI) return { prefix: '', suffix: ` v${version}` };
    const { prefix = 'v' } = versioning;
    return { prefix: `${prefix === false ? '' : prefix}${version}`, suffix: '' };
  }
}

export function joinPath(...parts: (string | undefined)[]): string {
  return `/${parts
    .flatMap((part) => part?.split('/'))
    .filter(Boolean)
    .join('/')}`;
}

function firstOf<Value>(key: string, target: object): Value | undefined {
  return [Reflect.getMetadata(key, target)].flat()[0] as Value | undefined;
}

function fitToColumn(route: string): string {
  const name = route.replace(/[^ -~]+| $/g, encodeURIComponent);
  if (name.length <= MAX_LENGTH) return name;
  const hash = `~${idOf('route', name).slice(0, 16)}`;
  return name.slice(0, MAX_LENGTH - hash.length) + hash;
}
