import type { ExecutionContext } from '@nestjs/common';
import { originPartsOf, type OriginTerms } from '../../delivery/origin-parts.js';
import type { Operation } from '../../operation/operation.js';
import { hostParametersOf, type Origin } from '../../operation/origin.js';
import type { HttpRequest } from './request-content.js';

export function originOfRequest(
  operation: Operation,
  request: HttpRequest,
  context: ExecutionContext,
): Origin {
  const hostParameters = request.hosts && hostParametersOf(request.hosts);
  return {
    parts: originPartsOf(operation, request, request.headers, context),
    hostParameters,
    formerPlaces: () => {
      const route = request.route?.path ?? request.routeOptions?.url ?? '';
      const hosts = [hostParameters ?? [], [hostnameOf(request)]];
      return hosts.flatMap((host) => [host, [...host, route]]);
    },
  };
}

/** No `host` filters the status route, so the hosts of the operation's own routes are matched here. */
export function originOfStatusRequest(
  terms: OriginTerms,
  hosts: NonNullable<Operation['hosts']>,
  request: HttpRequest,
  context: ExecutionContext,
): Origin {
  const parts = originPartsOf(terms, request, request.headers, context);
  if (hosts.length === 0) return { parts };
  const hostname = hostnameOf(request);
  const formerPlaces = (): string[][] => [
    [hostname],
    ...hosts.map((host) => hostParametersOf(hostname.match(patternOf(host))?.groups ?? {})),
  ];
  return { parts, formerPlaces };
}

function hostnameOf({ hostname = '' }: HttpRequest): string {
  return hostname.replace(/:\d+$/, '').toLowerCase();
}

function patternOf(host: string | RegExp): RegExp {
  if (typeof host !== 'string') return host;
  const escaped = host.replace(/[^\w:]/g, '\\$&');
  return new RegExp(`^${escaped.replace(/:([A-Za-z_]\w*)/g, '(?<$1>.+?)')}$`, 'i');
}
