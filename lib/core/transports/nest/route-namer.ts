import { Injectable, Optional, RequestMethod, VersioningType, type Type } from '@nestjs/common';
import {
  HOST_METADATA,
  MODULE_PATH,
  PATH_METADATA,
  VERSION_METADATA,
} from '@nestjs/common/constants.js';
import { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import { idOf } from '../../../protocol/identity.js';
import { scopeOfRoute } from '../../../protocol/route-scope.js';
import { verbOf } from './handler-metadata.js';
import { globalPrefixOf } from './late-routes.js';

/** The length of the columns that hold an operation's name. */
const MAX_LENGTH = 100;

/** One way to reach a route, without the global prefix. */
interface Address {
  readonly host: string;
  readonly version: { prefix: string; suffix: string };
  readonly path: string;
}

/**
 * Names a route by the path that its callers use. Stored keys are found by these names, so they are
 * fixed for good. They hold only once the app has set up its prefix and its versioning.
 */
@Injectable()
export class RouteNamer {
  constructor(
    private readonly modules: ModulesContainer,
    /** Early Nest 10 has none in a standalone app. */
    @Optional() private readonly config?: ApplicationConfig,
  ) {}

  nameOf(controller: Type, handler: object): string {
    return this.namesOf(controller, handler)[0] as string;
  }

  /** A name for each of its hosts, versions and paths. The first is the operation's. */
  namesOf(controller: Type, handler: object): string[] {
    const verb = verbOf(handler) as keyof typeof RequestMethod;
    return this.addressesOf(controller, handler).map(({ host, version, path }) => {
      const prefix = this.config && globalPrefixOf(this.config, path, RequestMethod[verb]);
      const name = inAscii(
        `${verb} ${host}${joinPath(prefix, version.prefix, path)}${version.suffix}`,
      );
      // Its parameters go before it is cut, or renaming one would change the hash.
      return name.length <= MAX_LENGTH ? name : fitToColumn(scopeOfRoute(name));
    });
  }

  /** The name under which format 2 stored its keys, which had no global prefix. */
  formerNameOf(controller: Type, handler: object): string {
    const [{ host, version, path }] = this.addressesOf(controller, handler) as [Address];
    const name = `${verbOf(handler)} ${host}${joinPath(version.prefix, path)}${version.suffix}`;
    return fitToColumn(inAscii(name));
  }

  hostsOf(controller: Type): (string | RegExp)[] {
    return listOf<string | RegExp>(HOST_METADATA, controller) ?? [];
  }

  private addressesOf(controller: Type, handler: object): Address[] {
    const hosts = listOf<string | RegExp>(HOST_METADATA, controller) ?? [''];
    let paths = this.routerPrefixesOf(controller);
    for (const target of [controller, handler]) {
      const parts = listOf<string>(PATH_METADATA, target) ?? [''];
      paths = paths.flatMap((start) => parts.map((part) => joinPath(start, part)));
    }
    return hosts.flatMap((host) =>
      this.versionsOf(controller, handler).flatMap((version) =>
        paths.map((path) => ({ host: String(host), version, path })),
      ),
    );
  }

  /** The prefixes that `RouterModule` gives the modules which list the controller, sorted. */
  private routerPrefixesOf(controller: Type): string[] {
    const { modules } = this;
    const prefixes = [...modules.values()]
      .filter(({ controllers }) => controllers.has(controller))
      .map(
        ({ metatype }) =>
          listOf<string>(MODULE_PATH + modules.applicationId, metatype)?.[0] ??
          listOf<string>(MODULE_PATH, metatype)?.[0] ??
          '',
      );
    return prefixes.length > 0 ? [...new Set(prefixes)].sort() : [''];
  }

  private versionsOf(controller: Type, handler: object): Address['version'][] {
    const versioning = this.config?.getVersioning();
    const versions =
      listOf(VERSION_METADATA, handler) ??
      listOf(VERSION_METADATA, controller) ??
      [versioning?.defaultVersion].flat();
    return (versions.length > 0 ? versions : [undefined]).map((version) => {
      if (!versioning || typeof version !== 'string') return { prefix: '', suffix: '' };
      if (versioning.type !== VersioningType.URI) return { prefix: '', suffix: ` v${version}` };
      const { prefix = 'v' } = versioning;
      return { prefix: `${prefix === false ? '' : prefix}${version}`, suffix: '' };
    });
  }
}

export function joinPath(...parts: (string | undefined)[]): string {
  return `/${parts
    .flatMap((part) => part?.split('/'))
    .filter(Boolean)
    .join('/')}`;
}

/** `undefined` in place of an empty list. */
function listOf<Value>(key: string, target: object): Value[] | undefined {
  const values = [Reflect.getMetadata(key, target) ?? []].flat() as Value[];
  return values.length > 0 ? values : undefined;
}

function inAscii(name: string): string {
  return name.replace(/[^ -~]+| $/g, encodeURIComponent);
}

function fitToColumn(name: string): string {
  if (name.length <= MAX_LENGTH) return name;
  const hash = `~${idOf('route', name).slice(0, 16)}`;
  return name.slice(0, MAX_LENGTH - hash.length) + hash;
}
