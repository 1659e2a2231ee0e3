/**
 * What a key is bound to besides its content, by name: `host`, `path`, `header x-tenant-id`,
 * `user.tenantId`. The names are stored, so they are fixed for good.
 */
export type OriginParts = Record<string, string>;

/** Where, and for whom, a delivery was asked. */
export interface Origin {
  readonly parts: OriginParts;
  /** The values of the parameters in its controller's `host`, which scope a business id. */
  readonly hostParameters?: readonly string[];
  /** Each list of host and router prefix by which format 2 may have known this place. */
  readonly formerPlaces?: () => string[][];
}

/** The parts that say which handler was called. A status request calls none. */
export const ADDRESS_PARTS: readonly string[] = ['path', 'mutation', 'pattern'];

export function hostParametersOf(hosts: Record<string, string | undefined>): string[] {
  return Object.values(hosts).map((value = '') => value.toLowerCase());
}

/** How the name of a cookie's part begins. */
export const COOKIE_PART = 'cookie ';
