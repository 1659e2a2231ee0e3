import { In, type FindOptionsWhere } from 'typeorm';
import type { Identifier } from '../../core/idempotency.options.js';
import { isFromFormerPlace } from '../../core/keys/stored-origin.js';
import { textOf } from '../../core/operation/identifier.js';
import type { OperationRegistry } from '../../core/operation/operation.registry.js';
import { hostParametersOf } from '../../core/operation/origin.js';
import { keyId, tagOf } from '../../protocol/identity.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import {
  businessScopeOf,
  businessTagsOf,
  partsOfScope,
  scopeAtHost,
  scopeOfEntry,
  storedReferenceOf,
} from '../identities.js';
import { LedgerError } from '../ledger.error.js';

/** Names an operation of one account: by its key, its business id or its resource's reference. */
export type OperationSelector = {
  account: Identifier;
  operation: string;
  /** `request.hosts`, where the controller's `host` has parameters: each host has its own ids. */
  hosts?: Record<string, string | undefined>;
} & (
  | { key: Identifier; businessId?: undefined; reference?: undefined }
  | { businessId: Identifier; key?: undefined; reference?: undefined }
  | { reference: Identifier; key?: undefined; businessId?: undefined }
);

/** What a selector means for one stored account: which leases, records and entries are its own. */
export class EntrySelection {
  /** The ids of its key in each of the operation's scopes. Empty if it names no key. */
  readonly keyIds: string[];
  private readonly scopes: string[];
  private readonly hostParameters?: string[];
  /** Its entries may be in the scope of any host. */
  private readonly isAtAnyHost: boolean;

  constructor(
    readonly account: string,
    readonly selector: OperationSelector,
    operations: OperationRegistry,
  ) {
    const { operation, key, hosts } = selector;
    this.scopes = operations.scopesOf(operation);
    this.keyIds =
      key === undefined
        ? []
        : this.scopes.map((scope) => keyId(account, scope, textOf(key, 'The key')));
    this.hostParameters = hosts && hostParametersOf(hosts);
    const hasHosts = operations.declarationsOf(operation).some((each) => each.hosts?.length);
    this.isAtAnyHost = !hosts && (hasHosts || !operations.named(operation));
  }

  get leaseIds(): string[] {
    const { account, businessId, keyIds, hostParameters = [] } = this;
    if (keyIds.length > 0 || businessId === undefined) return keyIds;
    return this.scopes.map((scope) =>
      businessScopeOf(account, scopeAtHost(scope, hostParameters), businessId),
    );
  }

  /** It may find too many. Pass them through `ownOf`. */
  get where(): FindOptionsWhere<IdempotencyEntry> {
    const { account, businessId, keyIds, hostParameters = [] } = this;
    if (keyIds.length > 0) return { id: In(keyIds) };
    if (businessId === undefined) {
      const reference = textOf(this.selector.reference, 'The key, business id or reference');
      const tags = [tagOf(reference), tagOf(storedReferenceOf(reference))];
      return { referenceTag: In(tags), accountTag: tagOf(account) };
    }
    const businessTag = tagOf(businessId);
    if (this.isAtAnyHost) return { businessTag, accountTag: tagOf(account) };
    const scopes = this.scopes.flatMap((scope) => [scope, scopeAtHost(scope, hostParameters)]);
    const tags = scopes.map((scope) => businessTagsOf(account, scope, businessId).businessScope);
    return { businessTag, businessScope: In([...new Set(tags)]) };
  }

  /** Newest first, with failed entries last. */
  ownOf(found: IdempotencyEntry[]): IdempotencyEntry[] {
    const own = this.keyIds.length > 0 ? found : found.filter((entry) => this.isInScope(entry));
    const hosts = own.flatMap((entry) => partsOfScope(scopeOfEntry(entry)).hostTag ?? []);
    if (new Set(hosts).size > 1) {
      throw new LedgerError(
        'conflict',
        `"${this.selector.operation}" has such an entry at several hosts. Say which is meant, by ` +
          `giving request.hosts as "hosts".`,
      );
    }
    const failed = (entry: IdempotencyEntry): number => Number(entry.state === 'failed');
    return own.sort((a, b) => failed(a) - failed(b) || b.acceptedAt - a.acceptedAt);
  }

  private get businessId(): string | undefined {
    const { businessId } = this.selector;
    return businessId === undefined ? undefined : textOf(businessId, 'The business id');
  }

  private isInScope(entry: IdempotencyEntry): boolean {
    const { hostParameters } = this;
    const { scope, hostTag } = partsOfScope(scopeOfEntry(entry));
    if (entry.account !== this.account || !this.scopes.includes(scope)) return false;
    if (!hostParameters?.length) return true;
    if (hostTag) return scopeOfEntry(entry) === scopeAtHost(scope, hostParameters);
    return isFromFormerPlace(entry.origin, { parts: {}, formerPlaces: () => [hostParameters] });
  }
}
