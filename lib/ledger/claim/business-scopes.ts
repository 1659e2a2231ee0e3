import { isOfFormerFormat } from '../../core/keys/keyring.js';
import { isFromFormerPlace } from '../../core/keys/stored-origin.js';
import type { Delivery } from '../../core/operation/delivery.js';
import type { IdempotencyEntry } from '../entities/entry.entity.js';
import {
  businessScopeOf,
  businessTagsOf,
  scopeAtHost,
  scopeOfEntry,
  type BusinessTags,
} from '../identities.js';

/** Where a delivery's business id is stored, and where else an entry may have taken it. */
export class BusinessScopes {
  /** The operation's scopes at the delivery's host. The first is its own. */
  private readonly atHost: string[];
  /** Those, and the ones without the host, as formats 1 and 2 and jobs have them. */
  private readonly all: string[];
  private readonly hasHost: boolean;

  constructor(private readonly delivery: Delivery) {
    const { scopes } = delivery.operation;
    const hostParameters = delivery.origin?.hostParameters ?? [];
    this.hasHost = hostParameters.length > 0;
    this.atHost = scopes.map((scope) => scopeAtHost(scope, hostParameters));
    this.all = this.hasHost ? [...this.atHost, ...scopes] : this.atHost;
  }

  get leaseIds(): string[] {
    const { account, businessId } = this.delivery;
    if (businessId === undefined) return [];
    return this.atHost.map((scope) => businessScopeOf(account, scope, businessId));
  }

  /** The tags by which its rivals are found. */
  get tags(): BusinessTags[] {
    const { account, businessId, rounded } = this.delivery;
    if (businessId === undefined) return [];
    const ids = new Set([businessId, rounded?.businessId ?? businessId]);
    return [...ids].flatMap((id) => this.all.map((scope) => businessTagsOf(account, scope, id)));
  }

  /** Whether an entry that those tags found has taken this delivery's business id. */
  isRival(entry: IdempotencyEntry): boolean {
    const { businessId, rounded, origin } = this.delivery;
    if (businessId === undefined) return false;
    if (this.hasHost && origin && !isFromFormerPlace(entry.origin, origin)) return false;
    return (
      entry.businessId === businessId ||
      (entry.businessId === rounded?.businessId && isOfFormerFormat(entry.commitment))
    );
  }

  isScopeOfIntent(intentScope: string): boolean {
    const { account, businessId = null } = this.delivery;
    return this.all.some((scope) => businessScopeOf(account, scope, businessId) === intentScope);
  }

  /**
   * A new entry joins its rivals, so that the unique index and the console see them together. In a
   * scope without a host, only their `origin` keeps it from being a rival at every other host.
   */
  placeBeside(rivals: readonly IdempotencyEntry[]): { scope: string; origin: string | null } {
    const inOneOf = (scopes: string[]): IdempotencyEntry | undefined =>
      rivals.find((rival) => scopes.includes(scopeOfEntry(rival)));
    const joined = inOneOf(this.atHost) ?? inOneOf(this.all);
    const scope = joined ? scopeOfEntry(joined) : (this.atHost[0] as string);
    return { scope, origin: this.atHost.includes(scope) ? null : (joined?.origin ?? null) };
  }
}
