import { tagOf } from '../../protocol/identity.js';
import { scopeOfRoute } from '../../protocol/route-scope.js';
import { withTermsForGuests, type Operation } from '../operation/operation.js';
import { addressOf, isEventHandler } from '../transports/nest/handler-metadata.js';
import type { RouteNamer } from '../transports/nest/route-namer.js';
import type { Endpoint } from './endpoint.js';

/** A route's operation with what follows from its path: its name, and where its keys may be stored. */
export function routeOperationOf(
  { type, handler, isNamed, operation }: Endpoint,
  namer: RouteNamer,
): Operation {
  const names = namer.namesOf(type, handler) as [string, ...string[]];
  const formerName = namer.formerNameOf(type, handler);
  // A named route may have had no name until the last deploy.
  const scopes = [...(isNamed ? [operation.name] : []), ...names.map(scopeOfRoute), formerName];
  const located: Operation = {
    ...operation,
    scopes: [...new Set(scopes)] as [string, ...string[]],
    hosts: namer.hostsOf(type),
    formerAddress: tagOf(formerName),
  };
  return isNamed ? located : withTermsForGuests({ ...located, name: names[0] });
}

/** The operation of a mutation or message handler, with the name by which callers reach it. */
export function addressedOperationOf(endpoint: Endpoint, all: readonly Endpoint[]): Operation {
  const { handler, operation } = endpoint;
  const address = [addressOf(handler)];
  if (isEventHandler(handler)) {
    // An event goes to every handler of its pattern, so only their order tells those apart.
    const rivals = all.filter(
      (other) => other.operation.name === operation.name && addressOf(other.handler) === address[0],
    );
    address.push(String(rivals.indexOf(endpoint)));
  }
  const part = operation.handlerKind === 'mutation' ? 'mutation' : 'pattern';
  return { ...operation, address: { [part]: address.join(' ') }, formerAddress: tagOf(...address) };
}
